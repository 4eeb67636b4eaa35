package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/guest/payload"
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

// summarize gives a cluster's state in a word, and what there is to say about it.
func summarize(hc *v1beta1.HostedCluster) (state, message string) {
	available := current(hc, v1beta1.Available, metav1.ConditionTrue) != nil
	degraded := current(hc, v1beta1.Degraded, metav1.ConditionTrue)
	progressing := current(hc, v1beta1.Progressing, metav1.ConditionTrue)
	paused := current(hc, v1beta1.ReconciliationActive, metav1.ConditionFalse)
	say := func(state string, c *metav1.Condition) (string, string) {
		if c == nil {
			return state, "waiting for the operator"
		}
		return state, problem.Unfold(c.Message)
	}
	switch {
	case hc.DeletionTimestamp != nil:
		return say("Deleting", cmp.Or(degraded, progressing))
	case degraded != nil && available:
		return say("Degraded", degraded)
	case degraded != nil:
		return say("Failed", degraded)
	case paused != nil:
		return say("Paused", paused)
	case available && progressing == nil && hc.Status.Hangar.Power.State == v1beta1.PowerAsleep:
		return "Asleep", ""
	case hc.Status.Hangar.Power.State == v1beta1.PowerWaking:
		return say("Waking", progressing)
	case available && progressing == nil:
		return "Available", ""
	}
	return say("Progressing", progressing)
}

func printStatus(out io.Writer, hc *v1beta1.HostedCluster) {
	colors := paint(out)
	state, message := summarize(hc)
	headline := []string{colors.bold(hc.Namespace + "/" + hc.Name), state, versionOf(hc), endpoint(hc)}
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
		if !worthShowing(c) {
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
	if hc.Status.OAuthCallbackURLTemplate != "" && current(hc, v1beta1.Available, metav1.ConditionTrue) != nil {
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

// worthShowing leaves out what the first line and "Next" sum up, and what is news only when it is otherwise.
func worthShowing(c metav1.Condition) bool {
	switch c.Type {
	case v1beta1.Available, v1beta1.Progressing, v1beta1.Degraded, v1beta1.ReconciliationSucceeded:
		return false
	case v1beta1.IgnoredFields, v1beta1.ClusterVersionImplicitlyEnabledCapabilities:
		return c.Status == metav1.ConditionTrue
	case v1beta1.ClusterVersionSucceeding, v1beta1.ClusterVersionUpgradeable:
		return c.Reason != v1beta1.ReasonAsExpected
	}
	if c.Reason == v1beta1.ReasonAsleep {
		return c.Type == v1beta1.Asleep
	}
	return c.Type == v1beta1.ClusterVersionProgressing || !strings.HasPrefix(c.Type, payload.ConditionPrefix)
}

func conditionMark(colors palette, c metav1.Condition) string {
	switch {
	case c.Reason == v1beta1.ReasonFieldsIgnored, c.Reason == v1beta1.ReasonNotProvided, c.Reason == v1beta1.ReasonHasNodes,
		c.Type == v1beta1.EndOfLife, c.Type == v1beta1.ClusterVersionImplicitlyEnabledCapabilities:
		return colors.busy("!")
	case c.Type == v1beta1.ClusterVersionProgressing && c.Status == metav1.ConditionTrue:
		return colors.busy("…")
	case c.Status == metav1.ConditionTrue, c.Type == v1beta1.ClusterVersionProgressing, c.Reason == v1beta1.ReasonAsExpected:
		return colors.good("✓")
	case c.Status == metav1.ConditionUnknown, c.Reason == v1beta1.ReasonWaitingForAvailable, c.Reason == v1beta1.ReasonReconciliationPaused,
		c.Reason == v1beta1.ReasonWaking, c.Reason == v1beta1.ReasonRestoring, c.Reason == v1beta1.ReasonProvisioning:
		return colors.busy("…")
	}
	return colors.bad("✗")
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
