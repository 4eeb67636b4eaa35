package catalog

import (
	"context"
	"errors"
	"iter"
	"net"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpchealth "google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/hangar-project/hangar/internal/olm/bundle"
	"github.com/hangar-project/hangar/internal/olm/catalog/api"
)

// Port is where OLM expects a catalog.
const Port = 50051

// Serve answers OLM's calls about a valid catalog until ctx ends. The catalog must not change meanwhile.
func (c *Catalog) Serve(ctx context.Context, socket net.Listener) error {
	s := grpc.NewServer()
	api.RegisterRegistryServer(s, &server{catalog: c, packages: byName(c.Packages)})
	grpc_health_v1.RegisterHealthServer(s, grpchealth.NewServer())
	reflection.Register(s)
	defer context.AfterFunc(ctx, s.Stop)()
	if err := s.Serve(socket); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

type server struct {
	api.UnimplementedRegistryServer
	catalog  *Catalog
	packages []*Package
}

// A channelEntry is one entry of one channel.
type channelEntry struct {
	pkg     *Package
	channel *Channel
	Entry
}

func (p channelEntry) bundle() *Bundle { return p.pkg.Bundles[p.Name] }

// channelEntries yields some entries of every channel.
func (s *server) channelEntries(entries func(*Channel) []Entry) iter.Seq[channelEntry] {
	return func(yield func(channelEntry) bool) {
		for _, p := range s.packages {
			for _, ch := range byName(p.Channels) {
				for _, e := range entries(ch) {
					if !yield(channelEntry{p, ch, e}) {
						return
					}
				}
			}
		}
	}
}

func (ch *Channel) all() []Entry { return ch.Entries }

func notFound(format string, args ...any) error {
	return status.Errorf(codes.NotFound, format, args...)
}

func (s *server) ListPackages(_ *api.ListPackageRequest, to grpc.ServerStreamingServer[api.PackageName]) error {
	for _, p := range s.packages {
		if err := to.Send(&api.PackageName{Name: p.Name}); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) ListBundles(_ *api.ListBundlesRequest, to grpc.ServerStreamingServer[api.Bundle]) error {
	for at := range s.channelEntries((*Channel).all) {
		m := at.message()
		if m.BundlePath != "" {
			m.CsvJson, m.Object = "", nil
		}
		if err := to.Send(m); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) GetPackage(_ context.Context, r *api.GetPackageRequest) (*api.Package, error) {
	p := s.catalog.Packages[r.Name]
	if p == nil {
		return nil, notFound("there is no package %q", r.Name)
	}
	m := &api.Package{Name: p.Name, DefaultChannelName: p.DefaultChannel, Deprecation: p.deprecated(packageSchema, "")}
	for _, ch := range byName(p.Channels) {
		m.Channels = append(m.Channels, &api.Channel{
			Name: ch.Name, CsvName: ch.heads()[0].Name, Deprecation: p.deprecated(channelSchema, ch.Name),
		})
	}
	return m, nil
}

// find returns the first of some entries of a channel that passes a test.
func (s *server) find(
	pkg, channel string, entries func(*Channel) []Entry, what string, wanted func(Entry) bool,
) (*api.Bundle, error) {
	p := s.catalog.Packages[pkg]
	if p == nil || p.Channels[channel] == nil {
		return nil, notFound("there is no package %q with a channel %q", pkg, channel)
	}
	for _, e := range entries(p.Channels[channel]) {
		if wanted(e) {
			return channelEntry{p, p.Channels[channel], e}.message(), nil
		}
	}
	return nil, notFound("the channel %s of %s has no %s", channel, pkg, what)
}

func (s *server) GetBundle(_ context.Context, r *api.GetBundleRequest) (*api.Bundle, error) {
	return s.find(r.PkgName, r.ChannelName, (*Channel).all, "bundle "+r.CsvName, func(e Entry) bool {
		return e.Name == r.CsvName
	})
}

func (s *server) GetBundleForChannel(_ context.Context, r *api.GetBundleInChannelRequest) (*api.Bundle, error) {
	return s.find(r.PkgName, r.ChannelName, (*Channel).heads, "head", func(Entry) bool { return true })
}

func (s *server) GetBundleThatReplaces(_ context.Context, r *api.GetReplacementRequest) (*api.Bundle, error) {
	return s.find(r.PkgName, r.ChannelName, (*Channel).all, "bundle that replaces "+r.CsvName, func(e Entry) bool {
		return slices.Contains(e.sources(), r.CsvName)
	})
}

func (s *server) GetDefaultBundleThatProvides(_ context.Context, r *api.GetDefaultProviderRequest) (*api.Bundle, error) {
	wanted := bundle.API{Group: r.Group, Kind: r.Kind, Version: r.Version}
	for at := range s.channelEntries((*Channel).heads) {
		if at.channel.Name == at.pkg.DefaultChannel && at.bundle().provides(wanted) {
			return at.message(), nil
		}
	}
	return nil, notFound("no head of a default channel provides %s", wanted)
}

type edgeStream = grpc.ServerStreamingServer[api.ChannelEntry]

// sendEdges sends an entry for each name that from gives.
func (s *server) sendEdges(to edgeStream, entries func(*Channel) []Entry, what string, from func(channelEntry) []string) error {
	err := notFound("no entry %s", what)
	for at := range s.channelEntries(entries) {
		for _, name := range from(at) {
			if err = to.Send(&api.ChannelEntry{
				PackageName: at.pkg.Name,
				ChannelName: at.channel.Name,
				BundleName:  at.Name,
				Replaces:    name,
			}); err != nil {
				return err
			}
		}
	}
	return err
}

func (s *server) GetChannelEntriesThatReplace(r *api.GetAllReplacementsRequest, to edgeStream) error {
	return s.sendEdges(to, (*Channel).all, "replaces "+r.CsvName, func(at channelEntry) []string {
		if slices.Contains(at.sources(), r.CsvName) {
			return []string{r.CsvName}
		}
		return nil
	})
}

func (s *server) sendProviders(to edgeStream, entries func(*Channel) []Entry, wanted bundle.API) error {
	return s.sendEdges(to, entries, "provides "+wanted.String(), func(at channelEntry) []string {
		if !at.bundle().provides(wanted) {
			return nil
		}
		if len(at.sources()) == 0 {
			return []string{""}
		}
		return at.sources()
	})
}

func (s *server) GetChannelEntriesThatProvide(r *api.GetAllProvidersRequest, to edgeStream) error {
	return s.sendProviders(to, (*Channel).all, bundle.API{Group: r.Group, Kind: r.Kind, Version: r.Version})
}

func (s *server) GetLatestChannelEntriesThatProvide(r *api.GetLatestProvidersRequest, to edgeStream) error {
	return s.sendProviders(to, (*Channel).heads, bundle.API{Group: r.Group, Kind: r.Kind, Version: r.Version})
}
