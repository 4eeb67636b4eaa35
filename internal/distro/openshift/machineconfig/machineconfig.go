// Package machineconfig has an OpenShift release's own machine-config-operator render a worker's
// configuration. It only says what to run, and reads the outcome.
//
// The operator's third binary, machine-config-server, is not run: it would serve the pull secret on every
// interface to anyone. Package ignition adds the few files that it would.
package machineconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// The two binaries that are run.
const (
	Operator   = "machine-config-operator"
	Controller = "machine-config-controller"
)

// TemplateDir is where the image of those has the files that they fill in.
const TemplateDir = "etc/mcc/templates"

// Tools are all that a release brings to the job.
type Tools struct {
	// Release has the two binaries as its own.
	Release v1beta1.PinnedRelease `json:"release"`
	// References is the release's list of components.
	References []byte `json:"references"`
	// Templates are by their paths below TemplateDir.
	Templates map[string][]byte `json:"templates"`
}

const (
	// The operator writes its manifests here, among the others that the controller reads.
	manifests = "operator/bootstrap/manifests/"
	pool      = "worker"
)

// Task renders a configuration, which has to be that of an OpenShift pool. gates are the pool's release's.
func Task(tools Tools, c ignition.Config, gates map[string]bool) (workload.Task, error) {
	task := workload.Task{Name: "machine-config", Result: "rendered/machine-configs", Files: map[string][]byte{}}
	var errs []error
	add := func(name string, data []byte) string {
		task.Files[name] = data
		return workload.Scratch(name)
	}
	addObject := func(name string, object any) string {
		data, err := json.Marshal(object)
		errs = append(errs, err)
		return add(name+".json", data)
	}
	for name, data := range tools.Templates {
		add("templates/"+name, data)
	}
	cluster := c.OpenShift.Cluster
	own, err := poolObjects(c)
	for i, object := range append(own, cluster.Images(), cluster.FeatureGate(tools.Release.Version, gates)) {
		addObject(fmt.Sprintf("%sown-%03d", manifests, i), object)
	}
	step := func(name string, flags workload.Flags) workload.Process {
		flags["payload-version"] = tools.Release.Version
		return workload.Process{
			Name:    name,
			Program: tools.Release.Program(name),
			Command: []string{"bootstrap"},
			Flags:   flags,
			Env:     map[string]string{"TMPDIR": workload.SocketDir, "HOME": workload.SocketDir},
		}
	}
	pullSecret := addObject("pull-secret", openshift.PullSecret(c.Cluster.PullSecret))
	task.Steps = []workload.Process{
		step(Operator, workload.Flags{
			"dest-dir":                            workload.Scratch("operator"),
			"release-image":                       tools.Release.Image,
			"image-references":                    add("image-references", tools.References),
			"pull-secret":                         pullSecret,
			"root-ca":                             add("root-ca.crt", c.Cluster.ServingCA),
			"kube-ca":                             add("kubelet-ca.crt", c.Cluster.ClientCA),
			"config-file":                         addObject("install", cluster.Install()),
			"infra-config-file":                   addObject("infrastructure", cluster.Infrastructure()),
			"dns-config-file":                     addObject("dns", cluster.DNS()),
			"network-config-file":                 addObject("network", cluster.Networks()),
			"proxy-config-file":                   addObject("proxy", cluster.Proxies(true)),
			"additional-trust-bundle-config-file": addObject("trust-bundle", openshift.TrustBundle(c.Cluster.TrustBundle)),
		}),
		step(Controller, workload.Flags{
			"manifest-dir": workload.Scratch(manifests),
			"templates":    workload.Scratch("templates"),
			"pull-secret":  pullSecret,
			"dest-dir":     workload.Scratch("rendered"),
		}),
	}
	if cluster.OpenStack {
		task.Steps[0].Flags["cloud-config-file"] = addObject("cloud-config", openshift.CloudConfig(nil))
	}
	return task, errors.Join(append(errs, err)...)
}

// Read picks the workers' MachineConfig, as JSON, from the task's result.
func Read(result map[string][]byte) ([]byte, error) {
	for name, data := range result {
		if strings.HasPrefix(name, "rendered-"+pool+"-") {
			return yaml.YAMLToJSON(data)
		}
	}
	return nil, errors.New(Controller + " rendered nothing for workers")
}
