// Package embedded is the management side that runs on one machine: `hangar up` and `hangar down`.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	goruntime "runtime"
	"slices"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/internal/runtime/local"
)

// Options are the choices of one `up`.
type Options struct {
	// BindAddress, if valid, replaces the remembered one.
	BindAddress netip.Addr
	// MetricsAddress, if not nil, does so too.
	MetricsAddress *netip.AddrPort
	// KubernetesVersion is what a new home's management API runs.
	KubernetesVersion string
	// Registry, if not nil, changes the remembered settings.
	Registry func(*registry.Settings) error
	// Standbys, if not nil, does so too.
	Standbys func(*standby.Settings)
	// Policy, if not nil, does so too.
	Policy func(*Policy)
	// Supervise, if not nil, is called in place of starting a supervisor in the background. It
	// starts one in this process, and returns a channel that is closed when that has ended.
	Supervise func() <-chan struct{}
	Progress  func(message string)
}

// An Outcome is what became of the clusters.
type Outcome struct {
	// Troubled has the IDs of those that did not come back.
	Troubled []string
	// Moved are those that have a new address.
	Moved []v1beta1.HostedCluster
	// Orphans, if not empty, names the control planes on disk that the management API does not know.
	Orphans string
}

// Up starts what is not running. It returns when the management side and its clusters are ready.
func Up(ctx context.Context, h home.Home, o Options) (Outcome, error) {
	if err := h.Create(); err != nil {
		return Outcome{}, err
	}
	unlock, err := lock(ctx, h, o.Progress)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	settings, err := readOrMakeSettings(h)
	if err != nil {
		return Outcome{}, err
	}
	if err := checkManagement(h, &settings); err != nil {
		return Outcome{}, err
	}
	running, err := h.SupervisorLock().Holder()
	if err != nil {
		return Outcome{}, err
	}
	if running != 0 && o.Supervise != nil {
		return Outcome{}, fmt.Errorf("a supervisor (pid %d) already runs for %s\n  run `hangar down` first", running, h)
	}
	if err := o.change(&settings); err != nil {
		return Outcome{}, err
	}
	resolver, err := ownResolver(h, settings)
	if err != nil {
		return Outcome{}, err
	}
	if err := pinReleases(ctx, resolver, &settings, o); err != nil {
		return Outcome{}, err
	}
	if err := statefile.Write(h.Settings(), settings); err != nil {
		return Outcome{}, err
	}
	// This comes before any operator knows of a new address.
	moving, staying, err := splitMoving(h, settings.BindAddress)
	if err != nil {
		return Outcome{}, err
	}
	if err := recordManagement(ctx, h, settings, resolver.Self); err != nil {
		return Outcome{}, err
	}
	if !slices.Contains(staying, settings.ID) {
		staying = append(staying, settings.ID)
	}

	ended, err := startSupervisor(ctx, h, resolver.Store.Path(resolver.Self), o)
	if err != nil {
		return Outcome{}, err
	}
	troubled, err := await(ctx, h, settings, staying, ended, o.Progress)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := awaitMoves(ctx, h, settings.BindAddress, moving, o.Progress)
	if err != nil {
		return Outcome{}, err
	}
	outcome.Troubled = append(outcome.Troubled, troubled...)
	outcome.Orphans, err = findOrphans(ctx, h)
	if err != nil {
		return Outcome{}, err
	}
	if err := pruneStore(h, resolver.Store); err != nil {
		o.Progress("old copies of hangar stay in the store: " + err.Error())
	}
	return outcome, nil
}

// change applies the choices that need nothing fetched.
func (o Options) change(settings *Settings) error {
	if o.BindAddress.IsValid() {
		settings.BindAddress = o.BindAddress
	}
	if err := checkBindAddress(settings.BindAddress); err != nil {
		return err
	}
	if address := o.MetricsAddress; address != nil && *address != settings.MetricsAddress {
		if err := checkMetricsAddress(*address); err != nil {
			return err
		}
		settings.MetricsAddress = *address
	}
	if o.Registry != nil {
		if err := o.Registry(&settings.Registry); err != nil {
			return err
		}
	}
	if o.Policy != nil {
		o.Policy(&settings.Policy)
	}
	if o.Standbys != nil {
		o.Standbys(&settings.Standbys)
	}
	return nil
}

// pruneStore deletes the copies that earlier builds of hangar have left, and that nothing runs.
func pruneStore(h home.Home, binaries *store.Store) error {
	inUse, err := supervisor.Programs(h)
	if err != nil {
		return err
	}
	return binaries.Prune(v1beta1.HangarProgram, func(path string) bool { return slices.Contains(inUse, path) })
}

// Down stops everything and keeps all data. It reports whether anything was running.
func Down(ctx context.Context, h home.Home, progress func(string)) (bool, error) {
	if _, err := os.Stat(string(h)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err := h.Create(); err != nil {
		return false, err
	}
	unlock, err := lock(ctx, h, progress)
	if err != nil {
		return false, err
	}
	defer unlock()
	return supervisor.Stop(ctx, h)
}

func lock(ctx context.Context, h home.Home, progress func(string)) (func(), error) {
	if holder, _ := h.ChangeLock().Holder(); holder != 0 {
		progress(fmt.Sprintf("waiting for another hangar (pid %d) to finish", holder))
	}
	return h.ChangeLock().Take(ctx)
}

func checkBindAddress(address netip.Addr) error {
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, 0)))
	if err != nil {
		return fmt.Errorf("cannot publish clusters on %s: %w\n  give --bind-address an address of this machine", address, err)
	}
	return socket.Close()
}

func checkMetricsAddress(address netip.AddrPort) error {
	if !address.IsValid() {
		return nil
	}
	if address.Port() == 0 {
		return errors.New("--metrics-address has no port\n  write it as in 127.0.0.1:9100")
	}
	socket, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return fmt.Errorf("cannot serve metrics: %w\n  give --metrics-address an address of this machine, with a free port",
			err)
	}
	return socket.Close()
}

// NewResolver returns a resolver that uses a home's store and cache.
func NewResolver(h home.Home, settings Settings) *pin.Resolver {
	options := settings.Registry.All()
	options.Cache = registry.NewCache(h.Cache(), registry.DefaultCacheSize)
	return &pin.Resolver{
		Architecture:   goruntime.GOARCH,
		Registry:       options,
		Store:          store.At(h.Store()),
		Runtime:        local.Capabilities(),
		DefaultVersion: settings.Default(),
	}
}

// ownResolver also puts the running binary into the store, from where it is run: the original may
// be replaced, or be one that `go run` is about to delete.
func ownResolver(h home.Home, settings Settings) (*pin.Resolver, error) {
	r := NewResolver(h, settings)
	return r, r.StoreSelf(plan.Revision)
}

// pinReleases settles the default version, and the releases of the management API and the standbys.
func pinReleases(ctx context.Context, r *pin.Resolver, s *Settings, o Options) (err error) {
	// A version that is named goes into the store first, where it may be all that a machine with no network has.
	image := s.Release.Image
	if image == "" && o.KubernetesVersion != "" {
		image = release.BuiltinPrefix + o.KubernetesVersion
	}
	if image != "" {
		if s.Release, err = pinManagement(ctx, r, s.Release, image, o.Progress); err != nil {
			return err
		}
	}
	s.DefaultVersion = r.FindDefaultVersion(ctx, o.Progress)
	r.DefaultVersion = s.DefaultVersion
	if o.Standbys != nil && s.Standbys.Count > 0 && s.Standbys.Source == "" {
		s.Standbys.Release = cmp.Or(s.Standbys.Release, r.DefaultRelease())
		if _, err := standby.Pin(ctx, r, pin.Request{Image: s.Standbys.Release}, o.Progress); err != nil {
			return err
		}
	}
	if image == "" {
		s.Release, err = pinManagement(ctx, r, s.Release, r.DefaultRelease(), o.Progress)
	}
	return err
}

func pinManagement(
	ctx context.Context, r *pin.Resolver, pinned v1beta1.PinnedRelease, image string, progress pin.Progress,
) (v1beta1.PinnedRelease, error) {
	if kept, whole := r.Keep(pinned, false); whole && pinned.Image != "" {
		return kept, nil
	}
	return r.Release(ctx, pin.Request{Image: image}, progress)
}
