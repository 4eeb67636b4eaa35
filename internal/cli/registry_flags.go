package cli

import (
	"context"
	"errors"
	"io/fs"
	goruntime "runtime"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// registryFlags say how registries are reached. Every command that pulls or pushes has them all.
type registryFlags struct {
	pullSecret, trustBundle, overrides string
	mirrorFiles                        []string
	insecure                           bool

	flags *pflag.FlagSet
}

func (f *registryFlags) addFlags(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	f.flags.StringVarP(&f.pullSecret, "pull-secret", "a", "", "a `file` with registry credentials (also --registry-config)")
	f.flags.StringVar(&f.trustBundle, "certificate-authority", "", "a `file` with additional CAs to trust for registries")
	f.flags.StringArrayVar(&f.mirrorFiles, "idms-file", nil,
		"a `file` of ImageDigestMirrorSets, ImageTagMirrorSets or ImageContentSourcePolicies; repeatable (also --icsp-file)")
	f.flags.StringVar(&f.overrides, "registry-overrides", "",
		"registries or repositories to replace, as `SOURCE=REPLACEMENT,...`")
	f.flags.BoolVar(&f.insecure, "insecure", false, "allow plain HTTP to registries that are not on loopback")
	f.flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		// oc has other names for these.
		switch name {
		case "registry-config":
			name = "pull-secret"
		case "icsp-file":
			name = "idms-file"
		case "to-image":
			name = "to"
		}
		return pflag.NormalizedName(name)
	})
}

func (f *registryFlags) given(name string) bool { return f.flags != nil && f.flags.Changed(name) }

// update replaces each setting whose flag was given.
func (f *registryFlags) update(s *registry.Settings) (err error) {
	if f.given("registry-overrides") {
		if s.Overrides, err = mirrorset.Overrides(f.overrides); err != nil {
			return misuse("--registry-overrides: %w", err)
		}
	}
	if f.given("insecure") {
		s.Insecure = f.insecure
	}
	if f.given("idms-file") {
		documents, unreadable := userfile.Load(slices.DeleteFunc(f.mirrorFiles, func(path string) bool { return path == "" }),
			nil)
		rules, wrong := mirrorset.All(documents)
		s.Mirrors = rules
		err = append(unreadable, wrong...).Err()
	}
	if f.given("pull-secret") {
		s.Credentials = nil
	}
	if f.given("certificate-authority") {
		s.TrustBundle = nil
	}
	return errors.Join(err,
		withFile("--pull-secret", f.pullSecret, func(data []byte) (err error) {
			s.Credentials, err = registry.ParseCredentials(data)
			return err
		}),
		withFile("--certificate-authority", f.trustBundle, func(data []byte) error {
			s.TrustBundle = data
			return pki.CheckCertificates(data)
		}),
	)
}

// resolver starts from what this machine's home remembers, so that a command finds what the
// operator here would. It makes no home where there is none.
func (f *registryFlags) resolver() (*pin.Resolver, error) {
	h, homeErr := home.FromEnv()
	var settings embedded.Settings
	if homeErr == nil {
		settings, homeErr = embedded.ReadSettings(h)
		if homeErr != nil && !errors.Is(homeErr, fs.ErrNotExist) {
			return nil, homeErr
		}
	}
	if err := f.update(&settings.Registry); err != nil {
		return nil, err
	}
	resolver := embedded.NewResolver(h, settings)
	if homeErr != nil {
		resolver.Registry.Cache = nil
	}
	return resolver, nil
}

// ownOptions are for a command that pulls or pushes for its user alone, and so may use the logins of podman and
// docker unless it is given a pull secret. One that speaks for a management side uses resolver, which has none of them.
func (f *registryFlags) ownOptions() (registry.Options, error) {
	resolver, err := f.resolver()
	if err != nil {
		return registry.Options{}, err
	}
	options := resolver.Registry
	options.UserLogins = !f.given("pull-secret")
	return options, nil
}

func (f *registryFlags) client() (*registry.Client, error) {
	options, err := f.ownOptions()
	if err != nil {
		return nil, err
	}
	return registry.NewClient(options)
}

// releaseFlags are those of a command that reads one release.
type releaseFlags struct {
	registryFlags
	architecture string
}

func (f *releaseFlags) addReleaseFlags(cmd *cobra.Command) {
	f.addFlags(cmd)
	cmd.Flags().StringVar(&f.architecture, "arch", "",
		"the architecture to read from a multi-architecture release (default: this machine's, else the first)")
}

func (f *releaseFlags) read(ctx context.Context, image string, depth release.Depth) (*release.Release, error) {
	source, err := release.ParseSource(image)
	if err != nil {
		return nil, usageError{err}
	}
	client, err := f.client()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if f.architecture == "" {
		return release.Read(ctx, client, source, goruntime.GOARCH, depth)
	}
	r, err := release.Read(ctx, client, source, f.architecture, depth)
	if err == nil && !slices.Contains(r.Architectures, f.architecture) {
		return nil, misuse("--arch: %s is for %v, not for %s", image, r.Architectures, f.architecture)
	}
	return r, err
}
