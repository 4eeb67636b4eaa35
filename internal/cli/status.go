package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func statusCommand() *cobra.Command {
	var t target
	var output format
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show a cluster's components and conditions, what is wrong and what to do next",
		Long: "Show a cluster's components and conditions, what is wrong and what to do next.\n" +
			"With -o, print the HostedCluster. The name can be left out if the namespace has one cluster.",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: t.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.takeName(args, false); err != nil {
				return err
			}
			// With a full disk the management API may take long to fail, or answer with a status that it could not change.
			if m, err := t.connect(cmd.Context()); err == nil && m.diskFull() != nil {
				return m.diskFull()
			}
			_, clusters, err := t.clusters(cmd.Context(), false)
			if err != nil {
				return err
			}
			if len(clusters) != 1 {
				return misuse("name a cluster: the namespace %s has %d", t.namespace, len(clusters))
			}
			hc := &clusters[0]
			if output == "" {
				printStatus(cmd.OutOrStdout(), hc)
				return nil
			}
			if err := prepareForOutput(hc); err != nil {
				return err
			}
			return output.print(cmd.OutOrStdout(), hc)
		},
	}
	t.addFlags(cmd)
	output.addFlag(cmd)
	return cmd
}

func printStatus(out io.Writer, hc *v1beta1.HostedCluster) {
	colors := paint(out)
	state, message := fleet.Summarize(hc)
	headline := []string{colors.bold(hc.Namespace + "/" + hc.Name), state, fleet.Version(hc), endpoint(hc)}
	headline = slices.DeleteFunc(headline, func(s string) bool { return s == "" })
	fmt.Fprintln(out, strings.Join(headline, "  "))

	var components, conditions []string
	for _, c := range hc.Status.Hangar.Components {
		mark := colors.busy("…")
		switch c.State {
		case v1beta1.ComponentReady:
			mark = colors.good("✓")
		case v1beta1.ComponentFailing:
			mark = colors.bad("✗")
		}
		text := string(c.State)
		if c.Replicas > 1 || c.Replicas > 0 && c.State != v1beta1.ComponentReady {
			text += fmt.Sprintf(", %d of %d pods ready", c.ReadyReplicas, c.Replicas)
		}
		if c.Restarts > 0 {
			text += fmt.Sprintf(", restarts: %d", c.Restarts)
		}
		if c.Message != "" {
			text += "; " + c.Message
		}
		components = append(components, fmt.Sprintf("%s %-28s %s", mark, c.Name, text))
	}
	for _, c := range hc.Status.Conditions {
		if !fleet.WorthShowing(c) {
			continue
		}
		conditions = append(conditions, fmt.Sprintf("%s %-37s %s", conditionMark(colors, c), c.Type, problem.Unfold(c.Message)))
	}
	if state != "Asleep" {
		printBranch(out, "├─ ", "│  ", "Components", components)
	}
	var operators []string
	for _, o := range hc.Status.Hangar.UnavailableOperators {
		operators = append(operators, strings.TrimSpace(fmt.Sprintf("%s %-28s %s\n%s", colors.bad("✗"), o.Name, o.Message, o.Fix)))
	}
	if operators != nil && state != "Asleep" {
		printBranch(out, "├─ ", "│  ", "Operators that are not Available", operators)
	}
	var records []string
	for _, r := range hc.Status.Hangar.DNSRecords {
		records = append(records, r.Name+" → "+r.Target)
	}
	if records != nil {
		printBranch(out, "├─ ", "│  ", "DNS records to create", records)
	}
	printBranch(out, "└─ ", "   ", "Conditions", conditions)

	switch {
	case hc.Status.ObservedGeneration != hc.Generation:
		message = "the operator has not seen the latest change\n" +
			"  if this lasts, run `hangar up` and see `hangar logs --system operator`"
	case state == "Available", state == "Asleep":
		message = fmt.Sprintf("hangar create kubeconfig %s > %s.kubeconfig", nameArgs(hc), hc.Name)
	}
	fmt.Fprintf(out, "\n%s %s\n", colors.bold("Next:"), message)
	if hc.Status.OAuthCallbackURLTemplate != "" && fleet.Current(hc, v1beta1.Available, metav1.ConditionTrue) != nil {
		fmt.Fprintf(out, "%s %s\n", colors.bold("Sign in:"), loginLine(hc))
	}
}

// loginLine has oc take the cluster's CA from that kubeconfig, and ask for the password.
func loginLine(hc *v1beta1.HostedCluster) string {
	line := fmt.Sprintf("oc login --kubeconfig %s.kubeconfig %s -u ", hc.Name, endpoint(hc))
	if password := hc.Status.KubeadminPassword; password != nil {
		return line + fmt.Sprintf("kubeadmin\n"+
			"  the password: kubectl get secret -n %s %s -o go-template='{{.data.%s | base64decode}}'",
			hc.Namespace, password.Name, v1beta1.PasswordKey)
	}
	return line + "USER"
}

func conditionMark(colors palette, c metav1.Condition) string {
	return map[fleet.Tone]string{
		fleet.Good: colors.good("✓"), fleet.Busy: colors.busy("…"), fleet.Notice: colors.busy("!"), fleet.Bad: colors.bad("✗"),
	}[fleet.ToneOf(c)]
}

func printBranch(out io.Writer, fork, stem, title string, leaves []string) {
	if len(leaves) == 0 {
		title += ": none yet"
	}
	fmt.Fprintln(out, fork+title)
	for i, leaf := range leaves {
		twig, below := "├─ ", "│    "
		if i == len(leaves)-1 {
			twig, below = "└─ ", "     "
		}
		fmt.Fprintln(out, stem+twig+strings.ReplaceAll(leaf, "\n", "\n"+stem+below))
	}
}
