# Models of the Windows cmdlets that the roles use, with their documented parameters. State: the JSON file $env:CMDLET_STATE.

function Read-Model {
    $state = @{ users = @{}; exclusions = @(); tasks = @{}; started = @() }
    $state.groups = @{ 'Administrators' = @(); 'Users' = @(); 'Performance Log Users' = @() }
    if (Test-Path $env:CMDLET_STATE) {
        (Get-Content -Raw $env:CMDLET_STATE | ConvertFrom-Json -AsHashtable).GetEnumerator() | ForEach-Object { $state[$_.Key] = $_.Value }
    }
    $state
}

function Edit-Model([scriptblock]$Change) {
    $model = Read-Model
    & $Change $model
    $model | ConvertTo-Json -Depth 9 | Set-Content $env:CMDLET_STATE
}

function Get-LocalUser { (Read-Model).users.Keys | ForEach-Object { [pscustomobject]@{ Name = $_ } } }

function New-LocalUser {
    [CmdletBinding()]
    param([ValidateLength(1, 20)][string]$Name, [Parameter(Mandatory)][securestring]$Password, [switch]$PasswordNeverExpires, [switch]$AccountNeverExpires)
    if ((Read-Model).users.Contains($Name)) { throw "User $Name already exists." }
    Edit-Model { param($m) $m.users[$Name] = @{ password_length = $Password.Length; expires = -not $PasswordNeverExpires } }
}

function Get-Digest([string]$Text) { [Convert]::ToHexString([Security.Cryptography.SHA256]::HashData([Text.Encoding]::UTF8.GetBytes($Text))) }

function Set-LocalUser {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$Name, [Parameter(Mandatory)][securestring]$Password)
    if (-not (Read-Model).users.Contains($Name)) { throw "User $Name was not found." }
    Edit-Model { param($m) $m.users[$Name].password = Get-Digest (ConvertFrom-SecureString $Password -AsPlainText) }
}

function Get-LocalGroup {
    [CmdletBinding()]
    param([string]$SID)
    $known = @{ 'S-1-5-32-544' = 'Administrators'; 'S-1-5-32-545' = 'Users'; 'S-1-5-32-559' = 'Performance Log Users' }
    if ($SID -and -not $known[$SID]) { throw "Group $SID was not found." }
    $(if ($SID) { $known[$SID] } else { (Read-Model).groups.Keys }) | ForEach-Object { [pscustomobject]@{ Name = $_ } }
}

function New-LocalGroup {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$Name)
    Edit-Model { param($m) $m.groups[$Name] = @() }
}

function Add-LocalGroupMember {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$Group, [Parameter(Mandatory)][string]$Member)
    $state = Read-Model
    if (-not $state.groups.Contains($Group)) { throw "Group $Group was not found." }
    if (-not $state.users.Contains($Member)) { throw "Principal $Member was not found." }
    if ($state.groups[$Group] -contains $Member) { return Write-Error "$Member is already a member of group $Group." -ErrorId MemberExists }
    Edit-Model { param($m) $m.groups[$Group] += $Member }
}

function Get-LocalGroupMember {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$Group)
    $groups = (Read-Model).groups
    if (-not $groups.Contains($Group)) { throw "Group $Group was not found." }
    $groups[$Group] | ForEach-Object { [pscustomobject]@{ Name = "MACHINE\$_" } }
}

function Get-MpPreference { [pscustomobject]@{ ExclusionPath = (Read-Model).exclusions } }

function Add-MpPreference {
    [CmdletBinding()]
    param([ValidateNotNullOrEmpty()][string[]]$ExclusionPath)
    Edit-Model { param($m) if (-not $m.exclusions_forbidden) { $m.exclusions += $ExclusionPath } }
}

function New-ScheduledTaskAction {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$Execute, [ValidateNotNullOrEmpty()][string]$Argument, [string]$WorkingDirectory)
    @{ Execute = $Execute; Arguments = $Argument; WorkingDirectory = $WorkingDirectory }
}

function New-ScheduledTaskPrincipal {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][string]$UserId,
        [ValidateSet('None', 'Password', 'S4U', 'Interactive', 'Group', 'ServiceAccount', 'InteractiveOrPassword')][string]$LogonType,
        [ValidateSet('Limited', 'Highest')][string]$RunLevel
    )
    @{ UserId = $UserId; LogonType = $LogonType; RunLevel = $RunLevel }
}

function New-ScheduledTaskSettingsSet {
    [CmdletBinding()]
    param([timespan]$ExecutionTimeLimit = '3.00:00:00', [ValidateRange(0, 10)][int]$Priority = 7)
    @{ ExecutionTimeLimit = "$ExecutionTimeLimit"; Priority = $Priority }
}

function New-ScheduledTaskTrigger {
    [CmdletBinding()]
    param([Parameter(Mandatory, ParameterSetName = 'Startup')][switch]$AtStartup,
        [Parameter(Mandatory, ParameterSetName = 'Once')][switch]$Once,
        [Parameter(Mandatory, ParameterSetName = 'Once')][datetime]$At,
        [Parameter(ParameterSetName = 'Once')][timespan]$RepetitionInterval)
    if ($AtStartup) { 'AtStartup' } else { @{ At = ([DateTimeOffset]$At).ToUnixTimeSeconds(); Repeats = [bool]$RepetitionInterval } }
}

function Register-ScheduledTask {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$TaskName, [Parameter(Mandatory)]$Action, $Principal, $Settings, $Trigger, [switch]$Force,
        [string]$User, [string]$Password, [ValidateSet('Limited', 'Highest')][string]$RunLevel)
    if ($Principal -and ($User -or $RunLevel)) { throw 'Parameter set cannot be resolved using the specified named parameters.' }
    # As Microsoft documents: a task for another account needs that account's password.
    if ($Principal.LogonType -eq 'S4U') { throw 'Access is denied.' }
    if ($User) {
        if ((Read-Model).users[$User].password -ne (Get-Digest $Password)) { throw 'The user name or password is incorrect.' }
        $Principal = @{ UserId = $User; LogonType = 'Password'; RunLevel = $RunLevel }
    }
    if ((Read-Model).tasks.Contains($TaskName) -and -not $Force) { throw 'Cannot create a file when that file already exists.' }
    $made = @{ TaskName = $TaskName; State = 'Ready'; Actions = @($Action); Principal = $Principal; Settings = $Settings; Triggers = @($Trigger | Where-Object { $_ }) }
    Edit-Model { param($m) $m.tasks[$TaskName] = $made }
}

function Get-ScheduledTask {
    [CmdletBinding()]
    param([string]$TaskName = '*')
    $found = (Read-Model).tasks.Values | Where-Object { $_.TaskName -like $TaskName }
    if ($found) { $found } elseif ($TaskName -notmatch '\*') { Write-Error "No MSFT_ScheduledTask objects found with property 'TaskName' equal to '$TaskName'." }
}

function Disable-ScheduledTask {
    [CmdletBinding()]
    param([Parameter(Mandatory, ValueFromPipeline)]$InputObject)
    process { $name = $InputObject.TaskName; Edit-Model { param($m) $m.tasks[$name].State = 'Disabled' } }
}

function Start-ScheduledTask {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string]$TaskName)
    Get-ScheduledTask $TaskName -ErrorAction Stop | Out-Null
    Edit-Model { param($m) $m.started += $TaskName }
}

function Unregister-ScheduledTask {
    [CmdletBinding(SupportsShouldProcess, ConfirmImpact = 'High')]
    param([Parameter(Mandatory)][string]$TaskName)
    Get-ScheduledTask $TaskName -ErrorAction Stop | Out-Null
    if ($PSCmdlet.ShouldProcess($TaskName)) { $ConfirmPreference = 'None'; Edit-Model { param($m) $m.tasks.Remove($TaskName) } }
}

# EC2's metadata service, version 2. No request leaves this function. With $env:SECURITY_GROUPS unset, it is turned off.
function Invoke-RestMethod {
    [CmdletBinding()]
    param([Parameter(Mandatory)][uri]$Uri, [ValidateSet('Get', 'Put')]$Method = 'Get', [hashtable]$Headers = @{}, [int]$TimeoutSec)
    if ($Uri.Host -ne '169.254.169.254' -or -not $env:SECURITY_GROUPS) { throw 'Unable to connect to the remote server' }
    $asked = "$Method $($Uri.AbsolutePath)"
    if ($asked -eq 'Put /latest/api/token' -and $Headers['X-aws-ec2-metadata-token-ttl-seconds']) { return 'token' }
    if ($Headers['X-aws-ec2-metadata-token'] -ne 'token') { throw '(401) Unauthorized' }
    if ($asked -ne 'Get /latest/meta-data/security-groups') { throw '(404) Not Found' }
    $env:SECURITY_GROUPS
}

# Windows has it, and start scripts use it.
Set-Alias gcim Get-CimInstance
