package dryrun_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/dryrun"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/local"
	"github.com/hangar-project/hangar/internal/runtime/workload"
	. "github.com/hangar-project/hangar/test/framework"
)

// TestMain lets the test binary stand in for `hangar internal etcd`.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "internal" {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := etcd.Run(ctx, os.Args[3:])
	stop()
	if err != nil {
		fmt.Println("hangar:", err)
		os.Exit(1)
	}
}

// change has spec.hangar as given, and nothing before.
func change(t *testing.T, hangar string, to v1beta1.PinnedRelease) dryrun.Change {
	t.Helper()
	var c dryrun.Change
	Check(t, yaml.UnmarshalStrict([]byte(`
platform: {type: None}
issuerURL: https://kubernetes.default.svc
networking: {clusterNetwork: [{cidr: 10.132.0.0/14}], serviceNetwork: [{cidr: 172.31.0.0/16}]}
hangar: {id: 0123456789ab, `+hangar+`}`), &c.Spec))
	c.Spec.Hangar.Release = to
	return c
}

func flags(component, extraArgs string) string {
	return fmt.Sprintf("components: [{name: %s, extraArgs: {%s}}]", component, extraArgs)
}

func TestOnlyWhatIsNewIsRun(t *testing.T) {
	old, next := v1beta1.PinnedRelease{KubernetesVersion: "1.33.4"}, v1beta1.PinnedRelease{KubernetesVersion: "1.34.3"}
	verbose := flags("kube-scheduler", "v: '2'")
	for name, tc := range map[string]struct {
		before, after string
		upgrade       bool
		want          []string
	}{
		"no settings":                 {},
		"an upgrade with none":        {upgrade: true},
		"the same settings":           {before: verbose, after: verbose},
		"the last setting goes":       {before: verbose},
		"only resources":              {after: "components: [{name: etcd, resources: {limits: {cpu: '1'}}}]"},
		"a flag is one component's":   {after: verbose, want: []string{"kube-scheduler 1.34.3"}},
		"an upgrade with an old flag": {before: verbose, after: verbose, upgrade: true, want: []string{"kube-scheduler 1.34.3", "kube-scheduler 1.34.3 1.33"}},
		"an upgrade with a new flag":  {after: verbose, upgrade: true, want: []string{"kube-scheduler 1.33.4", "kube-scheduler 1.34.3", "kube-scheduler 1.34.3 1.33"}},
		"a gate is for all three": {
			after: "featureGates: {A: true}",
			want:  []string{"kube-apiserver 1.34.3", "kube-controller-manager 1.34.3", "kube-scheduler 1.34.3"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, was := change(t, tc.after, next), change(t, tc.before, old)
			c.Before = clusterspec.SettingsOf(&was.Spec.ClusterSettings, &was.Spec.Hangar.HangarSpec, was.Inputs.Files)
			if tc.upgrade {
				c.NewRelease, c.From = true, &old
			}
			var got []string
			for _, run := range c.Runs() {
				got = append(got, strings.TrimSpace(run.Component+" "+run.Release.KubernetesVersion+" "+run.Emulate))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// pin links the real binaries into a store, since copying them would take longer than the test.
func pin(t *testing.T, programs *store.Store, version string) v1beta1.PinnedRelease {
	pinned := v1beta1.PinnedRelease{Version: version, KubernetesVersion: version}
	link := func(name, path string) {
		p := v1beta1.Program{Name: name, Version: version, SHA256: fmt.Sprintf("%064x", version)}
		Check(t, os.MkdirAll(filepath.Dir(programs.Path(p)), 0o700))
		Check(t, os.Symlink(path, programs.Path(p)))
		pinned.Programs = append(pinned.Programs, p)
	}
	for _, name := range release.ControlPlanePrograms() {
		link(name, filepath.Join(KubernetesDir(t, version), name))
	}
	link(v1beta1.HangarProgram, Must(os.Executable())(t))
	return pinned
}

// A recorder keeps what the last task ended with.
type recorder struct {
	runtime.Runtime
	replicas int
	err      error
}

func (r *recorder) Capabilities() runtime.Capabilities {
	return runtime.Capabilities{MaxReplicas: max(r.replicas, 1)}
}

func (r *recorder) Run(ctx context.Context, plane runtime.Plane, task workload.Task) (map[string][]byte, error) {
	result, err := r.Runtime.Run(ctx, plane, task)
	r.err = err
	return result, err
}

const (
	admission = `{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{name: PodSecurity, configuration:
{apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: %s}}}]}`
	scheduler = `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{plugins: {score: {enabled: [{name: %s}]}}}]}`
)

func TestTheRealBinariesDecide(t *testing.T) {
	h := home.Home(t.TempDir())
	processes, releases := local.New(h, netip.MustParseAddr("127.0.0.1")), map[string]v1beta1.PinnedRelease{}
	for _, version := range []string{OldestKubernetes, OlderKubernetes, Kubernetes} {
		releases[version] = pin(t, store.At(h.Store()), version)
	}
	check := func(t *testing.T, c dryrun.Change) dryrun.Result {
		return Must(dryrun.NewChecker(processes).Check(t.Context(), runtime.Plane{}, c))(t)
	}

	// A run that failed for a reason of its own would let every setting through.
	for version, pinned := range releases {
		for component, extraArgs := range map[string]string{
			v1beta1.KubeAPIServer:         "enable-admission-plugins: AlwaysPullImages, api-audiences: vault",
			v1beta1.KubeControllerManager: "controllers: -ttl",
			v1beta1.KubeScheduler:         "v: '2'",
		} {
			t.Run(component+" "+version+" gets to the end", func(t *testing.T) {
				c, last := change(t, "apiServer: {additionalIssuers: [old]}, "+flags(component, extraArgs), pinned), &recorder{Runtime: processes}
				c.Before.APIServer = c.Spec.Hangar.APIServer
				switch component {
				case v1beta1.KubeAPIServer:
					c.Inputs.Files.AdmissionConfig = fmt.Appendf(nil, admission, "baseline")
				case v1beta1.KubeScheduler:
					c.Inputs.Files.SchedulerConfig = fmt.Appendf(nil, scheduler, "ImageLocality")
				}
				Check(t, Must(dryrun.NewChecker(last).Check(t.Context(), runtime.Plane{}, c))(t).Problems.Err())
				if component == v1beta1.KubeScheduler {
					Check(t, last.err)
				} else {
					ErrorContains(t, last.err, "end-of-dry-run")
				}
			})
		}
	}
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint("etcd gets to the end as one of ", replicas), func(t *testing.T) {
			c, last := change(t, flags("etcd", "snapshot-count: '5000'"), releases[Kubernetes]), &recorder{Runtime: processes, replicas: replicas}
			c.Spec.ControllerAvailabilityPolicy = v1beta1.HighlyAvailable
			Check(t, Must(dryrun.NewChecker(last).Check(t.Context(), runtime.Plane{}, c))(t).Problems.Err())
			Check(t, last.err)
		})
	}

	const args = "spec.hangar.components[0].extraArgs"
	for name, tc := range map[string]struct {
		hangar       string
		files        clusterspec.ComponentFiles
		field, cause string
	}{
		"an unknown gate": {
			hangar: "featureGates: {NoSuchGate: true, ContextualLogging: true}",
			field:  "spec.hangar.featureGates[NoSuchGate]", cause: "unrecognized feature gate",
		},
		"an unknown flag": {
			hangar: flags("kube-apiserver", "no-such-flag: '1', v: '2'"),
			field:  args + "[no-such-flag]", cause: "unknown flag",
		},
		"an unknown admission plugin": {
			hangar: flags("kube-apiserver", "enable-admission-plugins: NoSuchPlugin"),
			field:  args + "[enable-admission-plugins]", cause: `"NoSuchPlugin" is unknown`,
		},
		"an unknown controller": {
			hangar: flags("kube-controller-manager", "controllers: nope"),
			field:  args + "[controllers]", cause: "not in the list of known controllers",
		},
		"an unknown flag of etcd": {
			hangar: flags("etcd", "no-such-flag: '1'"),
			field:  args + "[no-such-flag]", cause: "not defined",
		},
		"a value that etcd reads late": {
			hangar: flags("etcd", "auto-compaction-retention: often"),
			field:  args + "[auto-compaction-retention]", cause: "often",
		},
		"a plugin's configuration": {
			files: clusterspec.ComponentFiles{AdmissionConfig: fmt.Appendf(nil, admission, "strict")},
			field: "spec.hangar.apiServer.admissionConfig", cause: "must be one of",
		},
		"a scheduler's profile": {
			files: clusterspec.ComponentFiles{SchedulerConfig: fmt.Appendf(nil, scheduler, "Nope")},
			field: "spec.hangar.scheduler.config", cause: `"Nope" does not exist`,
		},
	} {
		t.Run(name+" is refused", func(t *testing.T) {
			c := change(t, tc.hangar, releases[Kubernetes])
			c.Inputs.Files = tc.files
			result := check(t, c)
			if len(result.Problems) != 1 || result.Problems[0].Field != tc.field || result.OnlyUpgrade {
				t.Fatalf("want one problem with %s, have %+v", tc.field, result)
			}
			Contains(t, result.Problems[0].Cause, tc.cause)
		})
	}

	for gate, cause := range map[string]string{
		"JobPodReplacementPolicy: false": "1.34.3 would not start: cannot set feature gate JobPodReplacementPolicy to false",
		"ContainerRestartRules: true":    "emulating 1.33",
	} {
		t.Run("an upgrade is refused over "+gate, func(t *testing.T) {
			c := change(t, "featureGates: {"+gate+"}", releases[Kubernetes])
			c.Before.FeatureGates, c.NewRelease, c.From = c.Spec.Hangar.FeatureGates, true, new(releases[OlderKubernetes])
			result := check(t, c)
			if ErrorContains(t, result.Problems.Err(), cause); !result.OnlyUpgrade {
				t.Error("the running release is blamed")
			}
		})
	}
}

type failing struct {
	runtime.Runtime
	err error
}

func (failing) Capabilities() runtime.Capabilities { return local.Capabilities() }

func (f failing) Run(context.Context, runtime.Plane, workload.Task) (map[string][]byte, error) {
	return nil, f.err
}

func TestOtherFailuresAreNotBlamedOnASetting(t *testing.T) {
	for name, tc := range map[string]struct {
		err     error
		isRetry bool
	}{
		"a binary that fails with no settings too": {&runtime.ExitError{Status: 1, Message: "out of cheese"}, false},
		"a container that is killed":               {&runtime.ExitError{Status: 137}, true},
		"a port that was taken meanwhile":          {&runtime.ExitError{Status: 1, Message: "bind: address already in use"}, true},
		"a pod that never starts":                  {context.DeadlineExceeded, true},
	} {
		t.Run(name, func(t *testing.T) {
			c := change(t, flags("kube-apiserver", "v: '2'"), v1beta1.PinnedRelease{})
			result, err := dryrun.NewChecker(failing{err: tc.err}).Check(t.Context(), runtime.Plane{}, c)
			if len(result.Problems) > 0 || (err != nil) != tc.isRetry {
				t.Errorf("got %+v and %v", result, err)
			}
		})
	}
}
