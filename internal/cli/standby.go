package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

const standbyCountFlag, standbySourceFlag = "standby", "standby-clone-of"

// standbyFlags are those of both management sides.
type standbyFlags struct {
	flags           *pflag.FlagSet
	count           uint8
	release, source string
}

func (f *standbyFlags) addTo(flags *pflag.FlagSet) {
	f.flags = flags
	flags.Uint8Var(&f.count, standbyCountFlag, 0,
		"keep this `number` of control planes started, for new clusters to take; it is remembered")
	flags.StringVar(&f.release, "standby-release-image", "", "their release; it is remembered (at first the default one)")
	flags.StringVar(&f.source, standbySourceFlag, "",
		"make them clones of this sleeping cluster, as `[NAMESPACE/]NAME`; it is remembered, and an empty value clears it")
}

func (f *standbyFlags) given() bool {
	return f.flags.Changed(standbyCountFlag) || f.flags.Changed(standbySourceFlag) || f.release != ""
}

// check also completes the source's name.
func (f *standbyFlags) check() error {
	if f.source == "" {
		return nil
	}
	if f.release != "" {
		return misuse("give only one of --standby-release-image and --%s: a clone has its source's release", standbySourceFlag)
	}
	if !strings.Contains(f.source, "/") {
		f.source = defaultNamespace + "/" + f.source
	}
	namespace, name, _ := strings.Cut(f.source, "/")
	if len(validation.IsDNS1123Label(namespace)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return misuse("--%s: %q is not a cluster's name, such as golden or team-a/golden", standbySourceFlag, f.source)
	}
	return nil
}

func (f *standbyFlags) apply(s *standby.Settings) {
	s.Release = cmp.Or(f.release, s.Release)
	if f.flags.Changed(standbySourceFlag) || f.release != "" {
		s.Source = f.source
	}
	if f.flags.Changed(standbyCountFlag) {
		s.Count = int(f.count)
	}
}

func getStandbysCommand() *cobra.Command {
	var where target
	cmd := &cobra.Command{
		Use:     "standbys",
		Aliases: []string{"standby"},
		Short:   "List the control planes that are kept started for new clusters",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := where.connect(cmd.Context())
			if err != nil {
				return err
			}
			place := standby.InHome(m.home)
			if m.home == "" {
				installed, err := install.On(m.config) // it knows pods too
				if err != nil {
					return err
				}
				place = standby.InCluster(installed, kube.Namespace)
			}
			all, err := standby.List(cmd.Context(), place)
			if len(all) == 0 {
				if err == nil {
					fmt.Fprintln(cmd.ErrOrStderr(), "no standbys")
				}
				return m.explain(err)
			}
			table := [][]string{{"ID", "AGE", "VERSION", "STATE", "CLONE OF"}}
			for _, s := range all {
				table = append(table, []string{s.ID, fleet.Age(metav1.NewTime(s.Born)), s.Version, s.State, s.CloneOf})
			}
			return cmp.Or(printTable(cmd.OutOrStdout(), table), err)
		},
	}
	where.addSideFlags(cmd)
	return cmd
}
