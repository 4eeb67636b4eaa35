package nodeagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hangar-project/hangar/internal/lib/async"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/nodepool/configclient"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/nodepool/rollout"
)

// Choices are what is one machine's own, and stays the same through updates.
type Choices struct {
	// Name and Addresses, if empty, are left to the kubelet, or to settleAddresses.
	Name      string       `json:"name,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	SSHUser   string       `json:"sshUser,omitempty"`
}

const choicesFile = ignition.StateDir + "/choices.json"

// choices has the defaults on a machine that Ignition set up.
func (d Disk) choices() Choices {
	c, _ := statefile.Read[Choices](d.path(choicesFile))
	c.SSHUser = cmp.Or(c.SSHUser, ignition.SSHUser)
	return c
}

// kubeletFlags hold only a DNS name and addresses, which need no quoting.
func (d Disk) kubeletFlags() (flags []string) {
	c := d.choices()
	if d.exists(ignition.ExternalCloudFile) {
		flags = append(flags, "--cloud-provider=external")
	}
	if c.Name != "" {
		flags = append(flags, "--hostname-override="+c.Name)
	}
	var addresses []string
	for _, a := range c.Addresses {
		addresses = append(addresses, a.WithZone("").String())
	}
	if len(addresses) > 0 {
		flags = append(flags, "--node-ip="+strings.Join(addresses, ","))
	}
	return flags
}

func (d Disk) remember(c Choices) error {
	data, err := statefile.Encode(c)
	if err != nil {
		return err
	}
	return d.write(choicesFile, 0o600, data)
}

// writeFlags is for systemd, which starts the kubelet after the agent.
func (d Disk) writeFlags() error {
	return d.write(ignition.FlagsFile, 0o600, []byte("KUBELET_FLAGS="+strings.Join(d.kubeletFlags(), " ")+"\n"))
}

// Options are those of one join.
type Options struct {
	Choices
	UserData []byte
	// Timeout bounds the wait for the configuration, and then for the node.
	Timeout time.Duration
	// Progress is told what is being done, Warn what is not, and Joined the outcome.
	Progress, Warn, Joined func(string)
	Log                    *slog.Logger

	// booted says that the machine runs the agent for as long as it runs itself.
	booted bool
}

// ErrUserData marks what is wrong with the user data itself.
var ErrUserData = errors.New("the user data")

// Join makes this machine a node. With systemd it returns once that is done. Without, it goes on to
// run the kubelet and the agent until ctx ends.
func Join(ctx context.Context, o Options) error {
	const disk = Disk("/")
	from, err := configclient.ReadUserData(o.UserData)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUserData, err)
	}
	if os.Geteuid() != 0 {
		return errors.New("joining changes this machine, and needs root\n  run it with sudo")
	}
	o.Name = cmp.Or(o.Name, from.Machine)
	s, err := disk.Settings()
	joined := err == nil
	switch {
	case !joined && !errors.Is(err, fs.ErrNotExist):
		return err
	case joined && from.IsShim() && disk.choices().Name != o.Name,
		joined && !from.IsShim() && !from.IsFor(s):
		return fmt.Errorf("this machine has joined the pool %s at %s\n  run `hangar leave` first", s.Pool, s.API)
	case joined && disk.exists(ignition.NodeCredential):
		o.Progress("this machine has joined before, and goes on as it was")
		return disk.start(ctx, o, s, nil)
	}
	change, err := disk.configure(ctx, o, from)
	if err != nil {
		return err
	}
	return disk.start(ctx, o, change.Settings, change)
}

// Boot is Join for a machine that has no systemd and is given its first user data at each boot. Once it has joined, its
// own settings are newer than that.
func Boot(ctx context.Context, o Options) error {
	const disk = Disk("/")
	o.booted = true
	if s, err := disk.Settings(); err == nil && disk.exists(ignition.NodeCredential) {
		return disk.start(ctx, o, s, nil)
	}
	return Join(ctx, o)
}

var errBusy = errors.New("another `hangar join`, or its agent, is running on this machine\n" +
	"  end that, or run `hangar leave`")

// configure checks all that it can before it asks for a credential or writes a file.
func (d Disk) configure(ctx context.Context, o Options, given configclient.UserData) (*Change, error) {
	unlock, err := agentLock.Try()
	if err != nil {
		return nil, errBusy
	}
	defer unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, fmt.Errorf("gave up after %s", o.Timeout))
	defer cancel()
	from, err := given.Server(ctx)
	if err != nil {
		return nil, err
	}
	hostname, _ := os.Hostname()
	header := http.Header{
		ignition.NodeHeader:    {cmp.Or(o.Name, strings.ToLower(hostname))},
		ignition.PreviewHeader: {"true"},
	}
	fetch := func() (*Change, error) {
		payload, err := from.Payload(ctx, header, o.Progress)
		if err != nil {
			return nil, err
		}
		return d.Read(payload)
	}
	o.Progress("checking this machine")
	preview, err := fetch()
	found, runtime := d.check(ctx, from, preview)
	if err != nil {
		found.Add("", err.Error(), "")
	}
	if len(found) > 0 {
		return nil, append(problem.List{{Cause: "this machine cannot join, and nothing was changed"}}, found...)
	}
	o.Progress("joining with " + runtime.name)
	header.Del(ignition.PreviewHeader)
	change := preview
	if !from.IsStored() {
		change, err = fetch()
		if err != nil {
			return nil, err
		}
	}
	defer change.discard()
	if err := change.stage(ctx, from, o.Progress); err != nil {
		return nil, err
	}
	if err := change.stageSelf(); err != nil {
		return nil, err
	}
	err = change.Apply()
	if err == nil {
		err = errors.Join(d.remember(o.Choices), d.installKeys(d.choices().SSHUser, change.sshKeys, o.Warn))
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n  fix that and join again, or undo the rest with `hangar leave`", err)
	}
	return change, change.Commit()
}

// start runs the node. change is nil if it is as it was.
func (d Disk) start(ctx context.Context, o Options, s ignition.Settings, change *Change) error {
	if d.hasSystemd() {
		var err error
		if change != nil {
			err = underSystemd{}.activate(ctx, change)
		} else {
			err = systemctl(ctx, append([]string{"enable", "--now", "--"}, s.Units...)...)
		}
		if err != nil {
			return err
		}
		return d.awaitNode(ctx, o, s, underSystemd{})
	}
	unlock, err := agentLock.Try()
	if err != nil {
		return errBusy
	}
	defer unlock()
	kubelet := &foreground{disk: d, warn: o.Warn}
	if change != nil {
		kubelet.warnOf(change)
	}
	var waiting sync.WaitGroup
	defer waiting.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &agent{disk: d, log: o.Log, services: kubelet, ready: func(s ignition.Settings) {
		if kubelet.stop != nil {
			return
		}
		kubelet.start(ctx, s)
		waiting.Go(func() {
			if err := d.awaitNode(ctx, o, s, kubelet); err != nil && ctx.Err() == nil {
				o.Warn(err.Error())
			} else if err == nil && !o.booted {
				o.Warn("there is no systemd, so the kubelet runs for as long as this command; its pods outlast both")
			}
		})
	}}
	err = a.serve(ctx)
	for errors.Is(err, errUpdated) {
		err = a.serve(ctx)
	}
	if kubelet.stop != nil {
		kubelet.stop()
	}
	if ctx.Err() != nil {
		return nil // It was asked to stop, and has.
	}
	return err
}

// awaitNode returns when the Node is Ready or, where that takes a CNI of the user's own, registered.
func (d Disk) awaitNode(ctx context.Context, o Options, s ignition.Settings, kubelet services) error {
	ctx, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	state := "waiting for the kubelet to get its certificate"
	o.Progress(state)
	api, name, err := d.connect(ctx, s)
	if err == nil {
		changed := async.NewSignal()
		nodes := watchNodes(ctx, api, name, changed)
		state = "waiting for the kubelet to register"
		for ctx.Err() == nil {
			for _, node := range nodes() {
				state = rollout.Unready(node)
				if state == "" {
					o.Joined("the node " + name + " is Ready")
					return nil
				}
				if len(s.PodNetwork) == 0 {
					o.Joined("the node " + name + " has joined, and is Ready once the cluster has a CNI")
					return nil
				}
				state = "waiting for the node to be Ready: " + state
			}
			o.Progress(state)
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	}
	return fmt.Errorf("after %s, still %s\n"+
		"  the kubelet keeps trying; see %s, and `hangar get nodepools` on the management side",
		o.Timeout, state, kubelet.log())
}
