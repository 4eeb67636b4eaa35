package pin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// admit holds a release to what this management side can and may run.
func (r *Resolver) admit(source release.Source) error {
	if r.Runtime.Images && source.Image.Layout != "" {
		return errors.New("pods cannot run from an OCI layout\n  put the release into a registry with `hangar release mirror`")
	}
	if len(r.Allowed) > 0 && !slices.ContainsFunc(r.Allowed, func(entry string) bool { return allows(entry, source) }) {
		return fmt.Errorf("%s is not among the releases that this management side allows\n  use one of %s",
			source, strings.Join(r.Allowed, ", "))
	}
	return nil
}

func allows(entry string, source release.Source) bool {
	if source.Builtin != "" {
		return entry+":" == release.BuiltinPrefix || entry == source.String()
	}
	return strings.HasPrefix(source.Image.Name()+"/", entry+"/") ||
		source.Image.Digest != "" && entry == source.Image.WithDigest(source.Image.Digest).String()
}

// CheckAllowed checks an entry of an allow-list. A tag is no use there, since it can be moved.
func CheckAllowed(entry string) error {
	source, err := release.ParseSource(entry)
	host, _, _ := strings.Cut(entry, "/")
	isBuiltin := entry+":" == release.BuiltinPrefix || err == nil && source.Builtin != ""
	isDigest := err == nil && source.Image.Digest != "" && source.Image.Tag == ""
	isRepository := strings.ContainsAny(host, ".:") && !strings.HasPrefix(entry, "*") &&
		(registry.MirrorRule{Source: entry}).Validate() == nil
	if isBuiltin || isDigest || isRepository {
		return nil
	}
	return fmt.Errorf("%q is not builtin, builtin:VERSION, a registry or repository, or an image by digest", entry)
}
