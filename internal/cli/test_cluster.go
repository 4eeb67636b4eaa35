//go:build linux

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/bootstrap/embedded"
	"github.com/hangar-project/hangar/internal/daemon/home"
)

const (
	// testLabel is on the clusters that a process holds for a test.
	testLabel = "hangar.dev/test"
	// testsLinger keeps Hangar up between one run of `go test` and the next.
	testsLinger = 5 * time.Minute
)

// A testCluster lasts for as long as its process's standard input is open.
type testCluster struct {
	*clusterFlags
	source   string
	loopback bool
	disabled []string
	home     home.Home
	// started says that this process started Hangar, and so has to stop it.
	started bool
}

// testClusterCommand is what package hangartest runs, in any version, so its flags and its output can only be added to.
// It prints the cluster's name and its kubeconfig, and closes standard error once the cluster is being deleted.
func testClusterCommand() *cobra.Command {
	o := &testCluster{clusterFlags: newClusterFlags()}
	cmd := &cobra.Command{Use: "test-cluster", Args: cobra.NoArgs, RunE: o.run}
	flags := cmd.Flags()
	addKubernetesVersionFlag(flags, &o.kubernetesVersion, "")
	o.addNodesFlag(flags)
	flags.StringVar(&o.source, "clone", "", "")
	flags.BoolVar(&o.loopback, "loopback-webhooks", false, "")
	flags.StringArrayVar(&o.disabled, "without-controller", nil, "")
	return cmd
}

// holds names the lock that tells a cluster's test from one whose process was killed too.
func (o *testCluster) holds(name string) home.Lock { return home.Lock(o.home.Run(name + ".test")) }

// gate keeps Hangar from being stopped while a test finds it up.
func (o *testCluster) gate() home.Lock { return home.Lock(o.home.Run("tests.lock")) }

func (o *testCluster) run(cmd *cobra.Command, _ []string) (err error) {
	// It has to outlive the test, whatever ends that.
	_, _ = syscall.Setsid()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := o.takeNodes(cmd.Flags()); err != nil {
		return err
	}
	if _, err := o.platform.take(cmd.Flags(), nil); err != nil {
		return err
	}
	if o.home, err = home.FromEnv(); err != nil {
		return err
	}
	if err := o.home.Create(); err != nil {
		return err
	}
	o.namespace, o.name, o.labels = defaultNamespace, "test-"+utilrand.String(8), []string{testLabel + "=true"}
	release, err := o.holds(o.name).Try()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(cmd.Context())
	go func() {
		defer end()
		_, _ = io.Copy(io.Discard, cmd.InOrStdin())
	}()

	lasting := context.WithoutCancel(ctx)
	m, err := o.up(lasting, newProgress(cmd.ErrOrStderr()))
	if err == nil {
		err = o.hold(ctx, m, newProgress(cmd.ErrOrStderr()))
		hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: o.name}}
		err = errors.Join(err, client.IgnoreNotFound(m.Delete(lasting, hc)))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	_ = os.Remove(string(o.holds(o.name)))
	release()
	discard(os.Stdout, os.Stderr)
	if o.started {
		return o.stopWhenIdle(cmd.Context(), m)
	}
	return nil
}

// discard closes what the files lead to, and keeps their descriptors from being used again.
func discard(files ...*os.File) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for _, file := range files {
		if err == nil {
			_ = syscall.Dup3(int(null.Fd()), int(file.Fd()), 0)
		}
	}
}

func (o *testCluster) up(ctx context.Context, p *progress) (*management, error) {
	leave, err := o.gate().Take(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	supervisor, err := o.home.SupervisorLock().Holder()
	if err != nil {
		return nil, err
	}
	if o.started = supervisor == 0; o.started {
		options := embedded.Options{KubernetesVersion: o.kubernetesVersion, Progress: p.step}
		if _, err := embedded.Up(ctx, o.home, options); err != nil {
			return nil, err
		}
	}
	return o.connect(ctx)
}

func (o *testCluster) hold(ctx context.Context, m *management, p *progress) (err error) {
	var objects *clusterObjects
	if o.source != "" {
		_, objects, err = o.cloneOf(ctx, o.source, p)
	} else {
		objects, err = o.objects()
	}
	if err != nil {
		return err
	}
	if egress := &objects.cluster.Spec.Hangar.Egress; o.loopback && !slices.Contains(egress.AllowedCIDRs, "127.0.0.1/32") {
		egress.AllowedCIDRs = append(egress.AllowedCIDRs, "127.0.0.1/32")
	}
	disableControllers(&objects.cluster.Spec.Hangar, o.disabled)
	pool := objects.localPool()
	if pool == nil {
		objects.pools = nil
	} else if err := checkLocalPool(ctx, objects.cluster, pool); err != nil {
		return err
	}
	// A request that was given up could still create the cluster after its deletion.
	if err := m.create(context.WithoutCancel(ctx), objects); err != nil {
		return m.explain(err)
	}
	hc, err := m.awaitUsable(ctx, objects.cluster, 0, p)
	if err == nil && pool != nil {
		err = m.awaitNodes(ctx, pool, 0, p)
	}
	if err != nil {
		return err
	}
	path, err := saveKubeconfig(ctx, m, hc)
	if err != nil {
		return err
	}
	fmt.Printf("%s\n%s\n", o.name, path)
	<-ctx.Done()
	return nil
}

// disableControllers adds to what a clone's source has turned off.
func disableControllers(spec *v1beta1.HangarSpec, names []string) {
	if len(names) == 0 {
		return
	}
	i := slices.IndexFunc(spec.Components, func(c v1beta1.ComponentSpec) bool { return c.Name == v1beta1.KubeControllerManager })
	if i < 0 {
		i = len(spec.Components)
		spec.Components = append(spec.Components, v1beta1.ComponentSpec{Name: v1beta1.KubeControllerManager})
	}
	manager := &spec.Components[i]
	if manager.ExtraArgs == nil {
		manager.ExtraArgs = map[string]string{}
	}
	list := manager.ExtraArgs["controllers"] + ",-" + strings.Join(names, ",-")
	manager.ExtraArgs["controllers"] = strings.TrimPrefix(list, ",")
}

// stopWhenIdle also deletes the clusters that nothing holds any more, as after a reboot.
func (o *testCluster) stopWhenIdle(ctx context.Context, m *management) error {
	for lastTest := time.Now(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		leave, err := o.gate().Take(ctx)
		if err != nil {
			return err
		}
		supervisor, _ := o.home.SupervisorLock().Holder()
		if supervisor != 0 && o.sweep(ctx, m) {
			lastTest = time.Now()
		}
		idle := supervisor != 0 && time.Since(lastTest) > testsLinger
		if idle {
			_, err = embedded.Down(ctx, o.home, func(string) {})
		}
		if leave(); idle || supervisor == 0 {
			return err
		}
	}
}

// sweep reports whether a test runs.
func (o *testCluster) sweep(ctx context.Context, m *management) (inUse bool) {
	locks, _ := filepath.Glob(string(o.holds("*")))
	for _, lock := range locks {
		if holder, err := home.Lock(lock).Holder(); holder != 0 || err != nil {
			inUse = true
			continue
		}
		name := strings.TrimSuffix(filepath.Base(lock), filepath.Ext(lock))
		hc := &v1beta1.HostedCluster{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: name}}
		if m != nil && client.IgnoreNotFound(m.Delete(ctx, hc)) == nil {
			_ = os.Remove(lock)
		}
	}
	return inUse
}
