package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
)

// atOnce is how many clusters a command works on at a time.
const atOnce = 4

// fleetFlags are those that pick many clusters in place of one.
type fleetFlags struct {
	selector           string
	allNamespaces, yes bool
}

func (s *fleetFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVarP(&s.selector, "selector", "l", "", "in place of a name: the clusters with these labels, of which there may be none")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "select in every namespace")
	flags.BoolVarP(&s.yes, "yes", "y", false, "do not ask before acting on what is selected")
}

func (s *fleetFlags) parse() (labels.Selector, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, misuse("--selector: %w", err)
	}
	if selector.Empty() {
		return nil, misuse("--selector: it is empty, and would pick every cluster")
	}
	return selector, nil
}

func (s *fleetFlags) clusters(cmd *cobra.Command, t *target, args []string) (*management, []v1beta1.HostedCluster, error) {
	selector, err := s.parse()
	if err != nil {
		return nil, nil, err
	}
	if len(args) > 0 || t.name != "" {
		return nil, nil, misuse("give a name or --selector, not both")
	}
	t.labels = selector
	return t.clusters(cmd.Context(), s.allNamespaces)
}

func isInteractive(cmd *cobra.Command) bool {
	in, isFile := cmd.InOrStdin().(*os.File)
	return isFile && term.IsTerminal(int(in.Fd()))
}

// confirm shows what a command is about to touch, and asks.
func (s *fleetFlags) confirm(cmd *cobra.Command, table [][]string) error {
	out := cmd.ErrOrStderr()
	if err := printTable(out, table); err != nil || s.yes {
		return err
	}
	if !isInteractive(cmd) {
		return errors.New("nothing was changed, since there is no terminal to ask on\n  give --yes")
	}
	fmt.Fprintf(out, "Run `%s` on %s? [y/N] ", cmd.CommandPath(), count(len(table)-1, "cluster"))
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was changed")
	}
	return nil
}

func overview(clusters []v1beta1.HostedCluster) [][]string {
	table := [][]string{{"NAMESPACE", "NAME", "VERSION", "STATE"}}
	for _, hc := range clusters {
		state, _ := fleet.Summarize(&hc)
		table = append(table, []string{hc.Namespace, hc.Name, fleet.Version(&hc), state})
	}
	return table
}

// withSelector lets a command about one cluster, the target, also take a selector.
func withSelector(cmd *cobra.Command, t *target) *cobra.Command {
	var s fleetFlags
	s.addTo(cmd.Flags())
	one := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("selector") && !s.allNamespaces {
			return one(cmd, args)
		}
		_, clusters, err := s.clusters(cmd, t, args)
		if err != nil {
			return err
		}
		if len(clusters) == 0 {
			newProgress(cmd.ErrOrStderr()).done("there is no such cluster")
			return nil
		}
		if err := s.confirm(cmd, overview(clusters)); err != nil {
			return err
		}
		var each []variant
		for _, hc := range clusters {
			each = append(each, variant{hc.Namespace + "/" + hc.Name, []string{"--namespace=" + hc.Namespace, "--name=" + hc.Name}})
		}
		return repeat(cmd, each, "selector", "all-namespaces")
	}
	return cmd
}

// A variant is the further arguments with which a command is run for one cluster.
type variant struct {
	cluster string
	args    []string
}

// repeat runs a command again for each variant, without some of its flags. A failure holds up no other.
func repeat(cmd *cobra.Command, each []variant, without ...string) error {
	args := strings.Fields(cmd.CommandPath())[1:]
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if many, ok := f.Value.(pflag.SliceValue); ok {
			values = many.GetSlice()
		}
		for _, value := range values {
			if !slices.Contains(without, f.Name) {
				args = append(args, "--"+f.Name+"="+value)
			}
		}
	})
	out, errOut := &sharedWriter{to: cmd.OutOrStdout()}, &sharedWriter{to: cmd.ErrOrStderr()}
	failures := make([]error, len(each))
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, v := range each {
		running.Go(func() error {
			if _, err := execute(cmd.Context(), slices.Concat(args, v.args), strings.NewReader(""), out, errOut); err != nil {
				failures[i] = fmt.Errorf("%s: %s", v.cluster, err.Error())
			}
			return nil
		})
	}
	_ = running.Wait()
	return errors.Join(failures...)
}

// A sharedWriter takes the lines of commands that run side by side, and prints once what they all say.
type sharedWriter struct {
	to   io.Writer
	mu   sync.Mutex
	said map[string]bool
}

func (w *sharedWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.said[string(line)] {
		return len(line), nil
	}
	if w.said == nil {
		w.said = map[string]bool{}
	}
	w.said[string(line)] = true
	return w.to.Write(line)
}
