package ignition

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

func (c *Custom) addSystem(d userfile.Document, s System) problem.List {
	fields := set(map[string]bool{
		"osImageURL":                     s.OSImageURL != "",
		"baseOSExtensionsContainerImage": s.ExtensionsImage != "",
		"kernelType":                     s.HasOwnKernel(),
		"kernelArguments":                len(s.KernelArguments) > 0,
		"extensions":                     len(s.Extensions) > 0,
	})
	for _, field := range fields {
		c.NeedsCoreOS = append(c.NeedsCoreOS, d.Problem("spec."+field,
			"Hangar manages a worker's operating system only with an OpenShift release", "remove it, and set that in the machine's image")...)
	}
	if len(fields) > 0 {
		c.System = append(c.System, s)
	}
	if s.HasOwnKernel() && !slices.Contains([]string{"realtime", "64k-pages"}, s.KernelType) {
		return d.Problem("spec.kernelType", fmt.Sprintf("CoreOS has no kernel %q", s.KernelType), "choose default, realtime or 64k-pages")
	}
	return nil
}

func (c *Custom) addRuntimeConfig(d userfile.Document) problem.List {
	var object configObject[struct {
		Config struct {
			PidsLimit      *int64             `json:"pidsLimit,omitempty"`
			LogLevel       string             `json:"logLevel,omitempty"`
			LogSizeMax     *resource.Quantity `json:"logSizeMax,omitempty"`
			OverlaySize    *resource.Quantity `json:"overlaySize,omitempty"`
			DefaultRuntime string             `json:"defaultRuntime,omitempty"`
		} `json:"containerRuntimeConfig"`
		// The pool's spec.config is what picks the nodes.
		Selector json.RawMessage `json:"machineConfigPoolSelector"`
	}]
	problems := d.Decode(&object)
	config, _ := json.Marshal(object.Spec.Config) // it is plain data
	c.Runtime = append(c.Runtime, config)
	c.NeedsCoreOS = append(c.NeedsCoreOS, d.Problem("kind", "Hangar configures the container runtime only with an OpenShift release",
		"use a MachineConfig, which can write the runtime's own file")...)
	return problems
}
