package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// A releaseValue refuses the empty text of an unset shell variable, which would pick the default release.
type releaseValue string

func (v *releaseValue) String() string { return string(*v) }

func (*releaseValue) Type() string { return "string" }

func (v *releaseValue) Set(text string) error {
	if text == "" {
		return errors.New("it is empty\n  name a release, or leave the flag out")
	}
	*v = releaseValue(text)
	return nil
}

func addReleaseFlag(flags *pflag.FlagSet, image *string, usage string) {
	flags.Var((*releaseValue)(image), "release-image", usage)
}

func addKubernetesVersionFlag(flags *pflag.FlagSet, version *string, usage string) {
	flags.Var(versionValue{(*releaseValue)(version)}, "kubernetes-version", usage)
}

// A versionValue holds a whole version, whichever of its names was given.
type versionValue struct{ *releaseValue }

func (v versionValue) Set(text string) error { return v.releaseValue.Set(kubeversion.Expand(text)) }
