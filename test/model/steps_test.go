package model_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/controllertest"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/runtime/fake"
	. "github.com/hangar-project/hangar/test/framework"
)

// A cluster is one sequence, with what the model expects of it.
type cluster struct {
	controllertest.Cluster
	id, namespace string
	steps         []string
	// repairs end the faults that last.
	repairs []func()

	// data is what etcd has to hold, and restored what a restore that was asked for may put in its place.
	data, restored string
	// backup is the Backup of the first data.
	backup     controllertest.Handle
	backupData string
	volumeLost bool
	// wasBroken says that a fault has left it with no settings that worked.
	wasBroken bool
	// authority is the root CA's certificate, until it is asked to change.
	authority []byte
	// minor is the newest that has run on the data without emulation.
	minor int
	// failedAt identifies the rollback that has to stay the latest, until the user asks again.
	failedAt string
}

func newCluster(t *testing.T, env *controllertest.Env, name string, random *rand.Rand) *cluster {
	version := pick(random, controllertest.OlderKubernetes, controllertest.Kubernetes)
	spec := fmt.Sprintf("{release: {image: %q}, controllerAvailabilityPolicy: SingleReplica}", controllertest.Builtin(version))
	c := &cluster{Cluster: env.Cluster(t, name, spec), steps: []string{"create " + version}}
	return c
}

func (c *cluster) begin(t *testing.T) {
	status := c.Get(t).Status.Hangar
	c.id, c.namespace = status.ID, status.Namespace
	c.data = c.Data(t)
	c.authority = c.rootAuthority(t)
	c.backupData = c.data
	to := filepath.Join(t.TempDir(), "backup")
	c.backup = c.Env.Create(t, "Backup", c.Name, fmt.Sprintf("{clusterName: %s, to: %q, unencrypted: true}", c.Name, to))
	c.backup.Await(t, v1beta1.Ready, controllertest.True)
}

// owned does not need the cluster's status, which a step may have removed.
func (c *cluster) owned(t *testing.T, kind, name string) controllertest.Handle {
	handle := c.Env.Handle(t, kind, name)
	handle.Namespace = c.namespace
	return handle
}

// A step does something to a cluster, and says what.
type step func(c *cluster, t *testing.T, random *rand.Rand) string

func (c *cluster) takeStep(t *testing.T, random *rand.Rand) {
	next := pick[step](random,
		(*cluster).upgrade, (*cluster).upgrade, (*cluster).reconfigure, (*cluster).rotate, (*cluster).restore,
		(*cluster).power, (*cluster).request, (*cluster).use, (*cluster).loseObject, (*cluster).loseObject,
		(*cluster).fault, (*cluster).repair,
	)
	c.steps = append(c.steps, next(c, t, random))
}

func (c *cluster) patch(t *testing.T, format string, values ...any) string {
	patch := fmt.Sprintf(format, values...)
	c.Patch(t, patch)
	return patch
}

// token is a value that no earlier step has used.
func (c *cluster) token() string { return fmt.Sprint("step-", len(c.steps)) }

func (c *cluster) upgrade(t *testing.T, random *rand.Rand) string {
	c.failedAt = ""
	version := pick(random, controllertest.OlderKubernetes, controllertest.Kubernetes, badVersion, badVersion, controllertest.NewerKubernetes)
	return c.patch(t, "{release: {image: %q}, hangar: {upgrade: {retry: %s}}}", controllertest.Builtin(version), c.token())
}

func (c *cluster) reconfigure(t *testing.T, random *rand.Rand) string {
	return c.patch(t, "{hangar: {components: [{name: kube-apiserver, extraArgs: {v: %q}}]}}", pick(random, "2", "3", badVerbosity))
}

func (c *cluster) rotate(t *testing.T, random *rand.Rand) string {
	what := pick(random, "ca", "certs", "encryptionKey", "serviceAccountKey", "adminKubeconfigs")
	if what == "ca" {
		c.authority = nil
	}
	return c.patch(t, "{hangar: {rotate: {%s: %s}}}", what, c.token())
}

func (c *cluster) restore(t *testing.T, _ *rand.Rand) string {
	var backup hangarv1.Backup
	c.backup.Read(t, &backup)
	c.restored = c.backupData
	c.patch(t, "{hangar: {restoreFrom: {url: %q, replace: %s}}}", backup.Status.URL, c.token())
	return "restore"
}

func (c *cluster) power(t *testing.T, random *rand.Rand) string {
	return c.patch(t, "{hangar: {power: {state: %s, token: %s}}}", pick(random, "Asleep", "Asleep", "Awake"), c.token())
}

func (c *cluster) request(t *testing.T, random *rand.Rand) string {
	switch random.IntN(4) {
	case 3:
		const services = "{services: [{service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: %s.invalid}}}]}"
		return c.patch(t, services, c.token())
	case 0:
		return c.patch(t, "{controllerAvailabilityPolicy: HighlyAvailable}")
	case 1:
		c.Annotate(t, v1beta1.RestartDateAnnotation, c.token())
		return "restart"
	}
	c.repairs = append(c.repairs, func() { c.Patch(t, "{pausedUntil: null}") })
	return c.patch(t, "{pausedUntil: 'true'}")
}

// use is a client. If it is let through it writes, and that must never be lost.
func (c *cluster) use(_ *testing.T, _ *rand.Rand) string {
	runtime := c.Env.Runtime
	runtime.Connect(c.id)
	if runtime.Hold(c.id) != "" || !runtime.Ready(c.id, v1beta1.KubeAPIServer) || c.restored != "" || c.volumeLost {
		return "connect"
	}
	c.data += "+" + c.token()
	runtime.SetData(c.id, v1beta1.Etcd, c.data)
	return "write"
}

func (c *cluster) loseObject(t *testing.T, random *rand.Rand) string {
	hcp := c.owned(t, "HostedControlPlane", c.Name)
	switch random.IntN(5) {
	case 0:
		Check(t, client.IgnoreNotFound(hcp.TryDelete(t)))
		return "delete the HostedControlPlane"
	case 1:
		name := pick(random, owned.Certificates, owned.Inputs, owned.AdminKubeconfig)
		Check(t, client.IgnoreNotFound(c.owned(t, "Secret", name).TryDelete(t)))
		return "delete the Secret " + name
	}
	c.Env.Crash(t)
	export, what := c.Export(t), "create the HostedCluster again"
	c.ForceDelete(t)
	if random.IntN(2) == 0 && hcp.Exists(t) {
		hcp.ForceDelete(t)
		what += ", without its HostedControlPlane"
	}
	Check(t, c.Env.Client.Create(t.Context(), export))
	return what
}

func (c *cluster) fault(_ *testing.T, random *rand.Rand) string {
	runtime := c.Env.Runtime
	name := pick(random, v1beta1.Etcd, v1beta1.KubeAPIServer, v1beta1.KubeScheduler)
	var what string
	var repair func()
	switch kind := random.IntN(5); {
	case kind == 0:
		what, repair = "stall "+name, runtime.Stall(c.id, fake.Named(name))
	case kind == 1:
		c.wasBroken = true
		what, repair = "fail "+name, runtime.Fail(c.id, "a fault", fake.Named(name))
	case kind == 2:
		what, repair = "hang snapshots", c.Env.Datastore.Hang(c.id, "Snapshot")
	case kind == 3 && c.restored == "" && !c.volumeLost:
		putBack := runtime.EmptyVolume(c.id, v1beta1.Etcd)
		c.volumeLost, c.wasBroken = true, true
		what, repair = "empty the volume", func() {
			// A restore may have filled it meanwhile.
			if volume := runtime.Volume(c.id, v1beta1.Etcd); volume.Data == "" && len(volume.SetAside) == 0 {
				putBack()
			}
			c.volumeLost = false
		}
	default:
		what, repair = "hang the nodes' listing", c.Env.Guest.Hang(c.id, "Nodes")
	}
	c.repairs = append(c.repairs, repair)
	return what
}

func (c *cluster) repair(t *testing.T, _ *rand.Rand) string {
	c.repairAll(t)
	return "repair"
}

func (c *cluster) repairAll(*testing.T) {
	for _, repair := range c.repairs {
		repair()
	}
	c.repairs = nil
}

// withdrawWhatFailed is a user who reads why the cluster is Degraded, and takes back what cannot be had.
func (c *cluster) withdrawWhatFailed(t *testing.T) {
	degraded := c.Condition(t, v1beta1.Degraded)
	if degraded.Status != controllertest.True {
		return
	}
	switch degraded.Reason {
	case v1beta1.ReasonUpgradeRefused, v1beta1.ReasonUpgradeRolledBack, v1beta1.ReasonChangeRolledBack,
		v1beta1.ReasonRestoreRefused, v1beta1.ReasonRestoreFailed:
		if available := c.Condition(t, v1beta1.Available); available.Status != controllertest.True && !c.wasBroken {
			c.fail(t, "a request that failed has left it unavailable: %s", available.Message)
		}
	default:
		if !c.wasBroken {
			c.fail(t, "it stays Degraded: %s: %s", degraded.Reason, degraded.Message)
		}
	}
	c.failedAt = ""
	c.patch(t, "{release: {image: %q}, hangar: {components: null, restoreFrom: null}}", c.state(t).Running.ReleaseImage)
	c.steps = append(c.steps, "withdraw what failed")
}
