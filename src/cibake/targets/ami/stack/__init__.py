"""What cibake needs in an AWS account, as CloudFormation. Nothing here calls AWS."""
