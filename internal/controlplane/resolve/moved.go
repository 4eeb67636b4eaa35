package resolve

import (
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/lib/kubeversion"
	"github.com/hangar-project/hangar/internal/release/pin"
)

// These have moved.
type (
	ComponentFiles  = clusterspec.ComponentFiles
	InputProblems   = references.InputProblems
	Inputs          = references.Inputs
	Lookup          = references.Lookup
	Networks        = clusterspec.Networks
	PoolRelease     = pin.PoolRelease
	Progress        = pin.Progress
	Reference       = references.Reference
	Request         = pin.Request
	Resolver        = pin.Resolver
	SchedulerConfig = clusterspec.SchedulerConfig
	Setting         = clusterspec.Setting
	Settings        = clusterspec.Settings
	Shelf           = pin.PayloadConfigMaps
	TLS             = clusterspec.TLS
)

// These have moved.
const (
	ConfigMap     = references.ConfigMap
	RestoreField  = clusterspec.RestoreField
	Secret        = references.Secret
	SnapshotField = clusterspec.SnapshotField
)

// These have moved.
var (
	Authentication       = clusterspec.Authentication
	BringsOwnNetwork     = clusterspec.BringsOwnNetwork
	CheckAccess          = references.CheckAccess
	CheckAllowed         = pin.CheckAllowed
	CheckArchitecture    = pin.CheckArchitecture
	CheckIdentity        = references.CheckIdentity
	CheckSSHKey          = references.CheckSSHKey
	Covers               = cidrs.Covers
	Data                 = references.Data
	DescribeSource       = clusterspec.DescribeSource
	Disabled             = clusterspec.DisabledCapabilities
	Egress               = clusterspec.EgressRanges
	ErrAbsent            = references.ErrAbsent
	ErrOwnEtcd           = clusterspec.ErrOwnEtcd
	EtcdEndpoints        = clusterspec.EtcdEndpoints
	EtcdVolume           = clusterspec.EtcdVolume
	FeatureGates         = clusterspec.FeatureGates
	GatesOfSet           = clusterspec.GatesOfSet
	IsCopy               = clusterspec.IsCopy
	Issuers              = clusterspec.Issuers
	JoinPrefixes         = cidrs.Join
	ListEntries          = clusterspec.ListEntries
	LookupIn             = references.LookupIn
	Minor                = kubeversion.Minor
	Mirrors              = clusterspec.Mirrors
	ParseAdmissionConfig = clusterspec.ParseAdmissionConfig
	ParseAuditPolicy     = clusterspec.ParseAuditPolicy
	ParseNetworks        = clusterspec.ParseNetworks
	ParseSchedulerConfig = clusterspec.ParseSchedulerConfig
	Place                = clusterspec.BackupLocation
	PrefixTexts          = cidrs.Strings
	ProvidesPodNetwork   = clusterspec.ProvidesPodNetwork
	ReadCloud            = references.ReadCloud
	ReadInputs           = references.ReadInputs
	ReadPoolConfig       = references.ReadPoolConfig
	ReadSecret           = references.ReadSecret
	ReadSignIn           = references.ReadSignIn
	References           = references.Of
	RestoreSource        = clusterspec.RestoreSource
	Schedule             = clusterspec.BackupSchedule
	Selector             = clusterspec.ManifestSelector
	SettingsOf           = clusterspec.SettingsOf
	SignInProxy          = clusterspec.SignInProxy
	SwitchesGuardOff     = clusterspec.DisablesGuard
	TLSProfile           = clusterspec.TLSProfile
	UsualNodePrefix      = clusterspec.UsualNodePrefix
)
