package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/supported"
)

// platformFlags has the flags of every platform, and says which one the command line chose.
type platformFlags struct {
	chosen v1beta1.PlatformType
	all    map[v1beta1.PlatformType]platform.Flags
	// owners has, by a flag's name, the platform that it is for.
	owners         map[string]v1beta1.PlatformType
	rootVolumeSize int64
	// warnings are about the files that the flags name.
	warnings []string
}

const rootVolumeFlag = "root-volume-size"

func newPlatformFlags() platformFlags {
	f := platformFlags{chosen: v1beta1.NonePlatform, all: map[v1beta1.PlatformType]platform.Flags{}}
	f.owners = map[string]v1beta1.PlatformType{}
	for kind, p := range supported.Platforms() {
		f.all[kind] = p.NewFlags()
	}
	return f
}

func (f *platformFlags) addClusterFlags(flags *pflag.FlagSet) {
	for _, kind := range supported.Platforms().Types() {
		f.add(flags, kind, f.all[kind].AddClusterFlags)
	}
	f.addPoolFlags(flags)
}

func (f *platformFlags) add(flags *pflag.FlagSet, kind v1beta1.PlatformType, add func(*pflag.FlagSet)) {
	flagGroup(flags, platformHeading(kind), func() {
		for _, flag := range flagsAddedBy(flags, func() { add(flags) }) {
			f.owners[flag.Name] = kind
		}
	})
}

func platformHeading(kind v1beta1.PlatformType) string {
	return "On the platform " + platformWord(kind)
}

func (f *platformFlags) addPoolFlags(flags *pflag.FlagSet) {
	for _, kind := range supported.Platforms().Types() {
		f.add(flags, kind, f.all[kind].AddPoolFlags)
	}
	flags.Int64Var(&f.rootVolumeSize, rootVolumeFlag, 0, "the size of each machine's root volume in GiB, on aws, kubevirt and openstack")
}

// makesMachines reports whether Hangar does so on a platform.
func makesMachines(kind v1beta1.PlatformType) bool {
	return supported.Platforms().Provisioner(kind) != nil
}

// platformWord is a platform as the command line has it.
func platformWord(kind v1beta1.PlatformType) string { return strings.ToLower(string(kind)) }

// isPlatform also knows those of hcp's platforms that Hangar does not support.
func isPlatform(word string) bool {
	_, err := parsePlatform(word)
	return err == nil || slices.Contains([]string{"azure", "powervs", "gcp"}, word)
}

func parsePlatform(word string) (v1beta1.PlatformType, error) {
	var words []string
	for _, kind := range supported.Platforms().Types() {
		if platformWord(kind) == word {
			return kind, nil
		}
		words = append(words, platformWord(kind))
	}
	return "", misuse("Hangar does not support the platform %q; use one of %s", word, strings.Join(words, ", "))
}

// blamePlatform is for an error in the flags: those of another platform are unknown because the platform is.
func blamePlatform(cmd *cobra.Command, err error) error {
	word := cmd.Flags().Arg(0)
	if _, unsupported := parsePlatform(word); unsupported != nil && isPlatform(word) {
		return unsupported
	}
	return err
}

// take takes the word that hcp has before its flags off the arguments.
func (f *platformFlags) take(flags *pflag.FlagSet, args []string) (_ []string, err error) {
	if len(args) > 1 || len(args) == 1 && isPlatform(args[0]) {
		f.chosen, err = parsePlatform(args[0])
		if err != nil {
			return nil, err
		}
		if flags.Changed(nodesFlag) && f.chosen != v1beta1.LocalPlatform {
			return nil, misuse("--nodes runs nodes on this machine; on %s, use --node-pool-replicas", args[0])
		}
		args = args[1:]
	}
	flags.Visit(func(flag *pflag.Flag) {
		kind, owned := f.owners[flag.Name]
		switch {
		case !owned || kind == f.chosen:
		case kind == v1beta1.LocalPlatform && flags.Lookup(nodesFlag) != nil:
			err = misuse("--%s is for local nodes; give --nodes too", flag.Name)
		default:
			err = misuse("--%s is for the platform %s; put that word before the name", flag.Name, platformWord(kind))
		}
	})
	return args, err
}

func (f *platformFlags) setCluster(spec *v1beta1.HostedClusterSpec, addSecret platform.AddSecret) (err error) {
	spec.Platform.Type = f.chosen
	f.warnings, err = f.all[f.chosen].SetCluster(spec, addSecret)
	return err
}

func (f *platformFlags) setPool(spec *v1beta1.NodePoolSpec) error {
	spec.Platform.Type = f.chosen
	if f.rootVolumeSize != 0 {
		own, has := f.all[f.chosen].(platform.RootVolumeFlags)
		if !has || f.rootVolumeSize < 0 || f.rootVolumeSize > 1<<20 {
			return misuse("--%s is a number of GiB, for the platforms aws, kubevirt and openstack", rootVolumeFlag)
		}
		own.SetRootVolumeSize(f.rootVolumeSize)
	}
	if err := f.all[f.chosen].SetPool(spec); err != nil {
		return misuse("%w", err)
	}
	return nil
}
