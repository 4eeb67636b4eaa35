package workers

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

const keeper = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: keeper}, spec: {type: LoadBalancer, selector: {app: right}, ports: [{port: 81, targetPort: 8080}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: keeper}
spec:
  terminationGracePeriodSeconds: 0
  nodeSelector: {kubernetes.io/hostname: worker2}
  containers: [{name: app, image: ` + lab.ProbeImage + `, volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`

func (w *world) addOns(t *testing.T) {
	enable := func(list string) {
		w.Management().OK(t, "patch", "hostedcluster/demo", "-n=clusters", "--type=merge", "-p", "spec: {hangar: {capabilities: {enabled: "+list+"}}}")
	}
	enable("[NodeStorage, NodeLoadBalancer]")
	w.eventually(t, "(default)", "get", "storageclass/node-local")
	w.guest.Apply(t, keeper)
	w.guest.OK(t, "wait", "pod/keeper", "--for=condition=Ready", "--timeout=3m")
	dir := filepath.Join(w.machines[1].Dir, "lib", path.Base(ignition.VolumesDir),
		w.guest.OK(t, "get", "pvc/data", "-o=jsonpath={.spec.volumeName}"))
	Check(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o644))

	w.eventually(t, w.machines[0].Address+","+w.machines[1].Address, "get", "service/keeper")
	w.eventually(t, "right-", "exec", "deploy/left", "--", "probe", "get", "http://"+w.machines[1].Address+":81")
	w.noMetadata(t)

	w.guest.OK(t, "delete", "pod/keeper", "pvc/data", "service/keeper")
	w.guest.OK(t, "wait", "pv", "--all", "--for=delete", "--timeout=3m")
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the volume's directory is left (%v)", err)
	}
	enable("null")
}

// noMetadata has the lab's own network stand in for a cloud.
func (w *world) noMetadata(t *testing.T) {
	const address = "169.254.169.254"
	Run(t, Command(t, "ip", "address", "add", address+"/32", "dev", "lab0")).OK(t)
	defer Run(t, Command(t, "ip", "address", "delete", address+"/32", "dev", "lab0"))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "user data") }))
	Check(t, server.Listener.Close())
	server.Listener = Must(new(net.ListenConfig).Listen(t.Context(), "tcp", address+":0"))(t)
	server.Start()
	defer server.Close()

	get := []string{"exec", "deploy/left", "--", "probe", "get", server.URL}
	w.guest.Run(t, "", get...).Fails(t, "no route to host")
	w.guest.OK(t, "label", "node/worker1", v1beta1.PodMetadataLabel+"=true")
	w.eventually(t, "user data", get...)
	w.guest.OK(t, "label", "node/worker1", v1beta1.PodMetadataLabel+"-")
}
