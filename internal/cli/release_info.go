package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hangar-project/hangar/internal/release"
)

type releaseInfoOptions struct {
	releaseFlags
	imageFor, changesFrom string
	output                format
}

func releaseInfoCommand() *cobra.Command {
	o := &releaseInfoOptions{}
	cmd := &cobra.Command{
		Use:   "info RELEASE",
		Short: "Show what a release holds",
		Long:  "Show what a release holds. With -o, the keys are those of `oc adm release info`, and architectures.",
		Args:  cobra.ExactArgs(1),
		RunE:  o.run,
	}
	o.addReleaseFlags(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().StringVar(&o.imageFor, "image-for", "", "print only this `component`'s image")
	cmd.Flags().StringVar(&o.changesFrom, "changes-from", "", "show what differs from this older `release`")
	cmd.MarkFlagsMutuallyExclusive("image-for", "changes-from")
	cmd.MarkFlagsMutuallyExclusive("image-for", "output")
	return cmd
}

func (o *releaseInfoOptions) run(cmd *cobra.Command, args []string) error {
	out := cmd.OutOrStdout()
	r, err := o.read(cmd.Context(), args[0], release.Description)
	if err != nil {
		return err
	}
	info, err := r.Info(args[0])
	switch {
	case err != nil:
		return err
	case o.imageFor != "":
		c, ok := r.Component(o.imageFor)
		if !ok {
			return fmt.Errorf("release %s has no component %q\n  `hangar release info %s` lists them",
				r.Version, o.imageFor, shellQuote(args[0]))
		}
		_, err := fmt.Fprintln(out, c.Image)
		return err
	case o.changesFrom != "":
		from, err := o.read(cmd.Context(), o.changesFrom, release.Description)
		if err != nil {
			return err
		}
		return printChanges(out, o.output, from, r, o.changesFrom, args[0])
	case o.output != "":
		return o.output.print(out, info)
	}
	for _, warning := range info.Warnings {
		newProgress(cmd.ErrOrStderr()).warn("%s", warning)
	}
	return printInfo(out, r, info)
}

func printInfo(out io.Writer, r *release.Release, info release.Info) error {
	facts := [][]string{
		{"Name:", r.Version}, {"Pull from:", r.Pinned()}, {"Architectures:", strings.Join(r.Architectures, ", ")},
	}
	if r.Metadata != nil && len(r.Metadata.Previous) > 0 {
		facts = append(facts, []string{"Upgrades from:", strings.Join(r.Metadata.Previous, ", ")})
	}
	for _, key := range slices.Sorted(maps.Keys(info.DisplayVersions)) {
		v := info.DisplayVersions[key]
		facts = append(facts, []string{key + ":", strings.TrimSpace(v.Version + " " + v.DisplayName)})
	}
	components := [][]string{{}, {"COMPONENT", "IMAGE"}}
	for _, c := range r.Components {
		components = append(components, []string{c.Name, c.Image})
	}
	return errors.Join(printTable(out, facts), printTable(out, components))
}

func printChanges(out io.Writer, output format, from, to *release.Release, fromName, toName string) error {
	fromInfo, fromErr := from.Info(fromName)
	toInfo, toErr := to.Info(toName)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	changes := release.Changes{From: fromInfo, To: toInfo}
	changes.ChangedImages, changes.ChangedManifests = release.Compare(from, to)
	if output != "" {
		return output.print(out, changes)
	}
	rows := [][]string{{"release", from.Version + " -> " + to.Version}}
	versions := slices.Concat(slices.Collect(maps.Keys(changes.From.DisplayVersions)),
		slices.Collect(maps.Keys(toInfo.DisplayVersions)))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(versions))) {
		old := changes.From.DisplayVersions[key].Version
		now := toInfo.DisplayVersions[key].Version
		if old != now {
			rows = append(rows, []string{key, cmp.Or(old, "none") + " -> " + cmp.Or(now, "none")})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changes.ChangedImages)) {
		c := changes.ChangedImages[name]
		rows = append(rows, []string{changeVerb(c.From != nil, c.To != nil) + " image", name})
	}
	for _, name := range slices.Sorted(maps.Keys(changes.ChangedManifests)) {
		c := changes.ChangedManifests[name]
		rows = append(rows, []string{changeVerb(c.From != nil, c.To != nil) + " manifest", name})
	}
	return printTable(out, rows)
}

func changeVerb(before, after bool) string {
	if !before {
		return "added"
	}
	if !after {
		return "removed"
	}
	return "changed"
}
