package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

func rolloutCommand() *cobra.Command {
	set := func(use, short, said string, edit func(*hangarv1.RolloutSpec)) *cobra.Command {
		return onRollout(use, short, func(cmd *cobra.Command, m *management, r *hangarv1.Rollout, p *progress) error {
			before := r.DeepCopy()
			edit(&r.Spec)
			if err := m.Patch(cmd.Context(), r, client.MergeFrom(before)); err != nil {
				return m.explainRollout(err)
			}
			p.done("rollout %s %s", r.Name, said)
			return nil
		})
	}
	return group("rollout", "Follow or steer an upgrade of many clusters",
		onRollout("status", "Show each cluster's state", printRollout),
		set("pause", "Begin no further upgrade, and let those under way finish", "is paused",
			func(spec *hangarv1.RolloutSpec) { spec.State = hangarv1.RolloutPaused }),
		set("resume", "Go on after a pause, and try the clusters that failed again", "goes on",
			func(spec *hangarv1.RolloutSpec) { spec.State, spec.Retry = hangarv1.RolloutRunning, newToken() }),
		set("abort", "End a rollout; upgraded clusters stay so, and those under way finish", "is aborted",
			func(spec *hangarv1.RolloutSpec) { spec.State = hangarv1.RolloutAborted }),
	)
}

func onRollout(use, short string, run func(*cobra.Command, *management, *hangarv1.Rollout, *progress) error) *cobra.Command {
	t := target{noun: "rollout"}
	var wait bool
	var timeout time.Duration
	cmd := &cobra.Command{Use: use + " NAME", Short: short, Args: cobra.MaximumNArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p := newProgress(cmd.ErrOrStderr())
		defer p.stop()
		if err := t.takeName(args, true); err != nil {
			return err
		}
		var found hangarv1.RolloutList
		m, err := t.list(cmd.Context(), &found, true, "rollout")
		if err != nil {
			return err
		}
		if err := run(cmd, m, &found.Items[0], p); err != nil || !wait {
			return err
		}
		return m.awaitRollout(cmd.Context(), &found.Items[0], timeout, p)
	}
	t.addFlags(cmd)
	cmd.PersistentFlags().Lookup("name").Usage = "the rollout's name, in place of the argument"
	_ = cmd.PersistentFlags().MarkHidden("namespace")
	if use == "status" || use == "resume" {
		cmd.Flags().BoolVar(&wait, "wait", false, "follow the rollout, and fail if it halts")
		cmd.Flags().DurationVar(&timeout, "timeout", 0, "the longest time to wait (0 means no limit)")
	}
	return cmd
}

func printRollout(cmd *cobra.Command, _ *management, r *hangarv1.Rollout, _ *progress) error {
	fmt.Fprintf(cmd.OutOrStdout(), "%s  %s  %s\n%s\n\n", r.Name, r.Spec.Release, r.Status.Phase, problem.Unfold(r.Status.Message))
	table := [][]string{{"WAVE", "CLUSTER", "STATE", "MESSAGE"}}
	for _, c := range r.Status.Clusters {
		table = append(table, []string{fmt.Sprint(c.Wave), c.Namespace + "/" + c.Name, string(c.State), c.Message})
	}
	return printTable(cmd.OutOrStdout(), table)
}

func (m *management) explainRollout(err error) error {
	if lacksRights(err) {
		return fmt.Errorf("%w\n  Rollouts are for the management side's administrators; `hangar upgrade cluster` upgrades one", err)
	}
	return m.explain(err)
}

func (m *management) awaitRollout(ctx context.Context, r *hangarv1.Rollout, timeout time.Duration, p *progress) error {
	err := follow(ctx, m, r, &hangarv1.RolloutList{}, timeout, func(now *hangarv1.Rollout) (bool, error) {
		switch {
		case now == nil:
			return false, errors.New("it was deleted")
		case now.Status.ObservedGeneration != now.Generation:
		case now.Status.Phase == hangarv1.RolloutCompleted:
			p.done("rollout %s is complete: %s", r.Name, now.Status.Message)
			return true, nil
		case now.Status.Phase == hangarv1.RolloutAborted:
			return false, errors.New("it was aborted, with " + now.Status.Message)
		case now.Status.Phase == hangarv1.RolloutHalted && now.Status.Retry == now.Spec.Retry:
			return false, fmt.Errorf("it has halted, because %s\n  once that is fixed, run `hangar rollout resume %s`", now.Status.Message, r.Name)
		default:
			p.step(string(now.Status.Phase) + ": " + now.Status.Message)
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("rollout %s is not complete: %w", r.Name, err)
	}
	return nil
}
