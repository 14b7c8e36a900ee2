Description: GitHub runners from a cibake channel. Each instance takes one job and shuts down, and the group replaces it.

Parameters:
  Image: {Type: String, Description: "The image's name, such as linux-cpu"}
  System: {Type: String, AllowedValues: [linux, windows]}
  Repository: {Type: String, AllowedPattern: '[\w.-]+/[\w.-]+', Description: OWNER/NAME}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Description: They must reach GitHub}
  TokenParameter:
    Type: String
    Default: /runners/github-token
    Description: A SecureString with a token that may register the repository's runners
  Prefix: {Type: String, Default: cibake, Description: "`prefix` under [aws]"}
  Channel: {Type: String, Default: stable}
  InstanceType: {Type: String, Default: m6i.xlarge}
  Size: {Type: Number, Default: 1}

Conditions:
  Linux: !Equals [!Ref System, linux]

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}]
      Policies:
        - PolicyName: register
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${TokenParameter}
              # An instance turns its own metadata service off before the agent starts, so no job gets this role.
              - Effect: Allow
                Action: ec2:ModifyInstanceMetadataOptions
                Resource: !Sub arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
                Condition: {StringEquals: {"aws:ResourceTag/runners": !Ref "AWS::StackName"}}

  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties: {Roles: [!Ref Role]}

  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        # EC2 reads the parameter at each launch, so a promotion or a rollback needs no update of this stack.
        ImageId: !Sub resolve:ssm:/${Prefix}/${Image}/${Channel}
        InstanceType: !Ref InstanceType
        IamInstanceProfile: {Arn: !GetAtt Profile.Arn}
        MetadataOptions: {HttpTokens: required}
        # It only registers the agent. The image starts that as the spec's `user`, as verification does.
        UserData:
          Fn::Base64: !If
            - Linux
            - !Sub |
              #!/bin/bash
              set -euo pipefail
              export AWS_DEFAULT_REGION=${AWS::Region}
              id=$(cat /var/lib/cloud/data/instance-id)
              secret=$(aws ssm get-parameter --name '${TokenParameter}' --with-decryption --query Parameter.Value --output text)
              token=$(echo "Authorization: Bearer $secret" |
                curl -fsS --retry 5 -X POST -H @- https://api.github.com/repos/${Repository}/actions/runners/registration-token |
                python3 -c 'import json, sys; print(json.load(sys.stdin)["token"])')
              cd /opt/actions-runner
              runuser -u "$(stat -c %U .)" -- ./config.sh --unattended --ephemeral --name "$id" \
                --url https://github.com/${Repository} --token "$token" --labels '${Image}-${Channel}'
              aws ec2 modify-instance-metadata-options --instance-id "$id" --http-endpoint disabled
              while curl -fs -m 2 -o /dev/null -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 1' \
                http://169.254.169.254/latest/api/token; do sleep 1; done
              mkdir -p /run/systemd/system/cibake-runner.service.d
              printf '[Unit]\nSuccessAction=poweroff\nFailureAction=poweroff\n' > /run/systemd/system/cibake-runner.service.d/once.conf
              systemctl daemon-reload
              systemctl restart --no-block cibake-runner
            - !Sub |
              <powershell>
              $ErrorActionPreference = 'Stop'
              $env:AWS_DEFAULT_REGION = '${AWS::Region}'
              $metadata = 'http://169.254.169.254/latest'
              function Get-Session { Invoke-RestMethod -Method Put $metadata/api/token -TimeoutSec 5 -Headers @{'X-aws-ec2-metadata-token-ttl-seconds' = '60'} }
              $id = Invoke-RestMethod $metadata/meta-data/instance-id -Headers @{'X-aws-ec2-metadata-token' = Get-Session}
              $secret = aws ssm get-parameter --name '${TokenParameter}' --with-decryption --query Parameter.Value --output text
              $token = (Invoke-RestMethod -Method Post https://api.github.com/repos/${Repository}/actions/runners/registration-token -Headers @{Authorization = "Bearer $secret"}).token
              aws ec2 modify-instance-metadata-options --instance-id $id --http-endpoint disabled
              if ($LASTEXITCODE) { throw 'The metadata service is still on' }
              try { while (Get-Session) { Start-Sleep 1 } } catch { }
              Set-Location C:\actions-runner
              .\config.cmd --unattended --ephemeral --name $id --url https://github.com/${Repository} --token $token --labels '${Image}-${Channel}'
              Add-Content C:\start-runner.ps1 'do { Start-Sleep 30 } while ((Get-ScheduledTask cibake-runner).State -eq "Running"); Stop-Computer -Force'
              </powershell>

  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: !Ref Size
      MaxSize: !Ref Size
      VPCZoneIdentifier: !Ref Subnets
      LaunchTemplate: {LaunchTemplateId: !Ref Template, Version: !GetAtt Template.LatestVersionNumber}
      Tags: [{Key: runners, Value: !Ref "AWS::StackName", PropagateAtLaunch: true}]
