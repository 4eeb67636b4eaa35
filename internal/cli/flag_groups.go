package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	groupAnnotation = "hangar.dev/group"
	defaultHeading  = "Flags"
)

// flagGroup puts the flags that add defines under a heading.
func flagGroup(flags *pflag.FlagSet, heading string, add func()) {
	for _, flag := range flagsAddedBy(flags, add) {
		_ = flags.SetAnnotation(flag.Name, groupAnnotation, []string{heading}) // the flag exists
	}
}

func headingOf(flag *pflag.Flag) string {
	if group := flag.Annotations[groupAnnotation]; group != nil {
		return group[0]
	}
	return defaultHeading
}

func flagsAddedBy(flags *pflag.FlagSet, add func()) (added []*pflag.Flag) {
	before := map[*pflag.Flag]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { before[flag] = true })
	add()
	flags.VisitAll(func(flag *pflag.Flag) {
		if !before[flag] {
			added = append(added, flag)
		}
	})
	return added
}

// printFlagsInGroups has a command's help list its flags under their headings, in this order. The others come first.
func printFlagsInGroups(cmd *cobra.Command, headings ...string) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		var text strings.Builder
		fmt.Fprintf(&text, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, heading := range append([]string{defaultHeading}, headings...) {
			group := pflag.NewFlagSet(heading, pflag.ContinueOnError)
			cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
				if headingOf(flag) == heading {
					group.AddFlag(flag)
				}
			})
			fmt.Fprintf(&text, "\n%s:\n%s", heading, group.FlagUsages())
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), text.String())
		return err
	})
}
