package ignition

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	ignconfig "github.com/coreos/ignition/v2/config/v3_2"
	igntypes "github.com/coreos/ignition/v2/config/v3_2/types"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletv1 "k8s.io/kubelet/config/v1beta1"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// Custom is what a pool's spec.config asks for, checked, and in a form that comments and layout do not change.
type Custom struct {
	// Ignition has the config of each MachineConfig, and Kubelet a drop-in for each KubeletConfig. Later ones win.
	Ignition []json.RawMessage `json:"ignition,omitempty"`
	Kubelet  []json.RawMessage `json:"kubelet,omitempty"`
	Mirrors  registry.Mirrors  `json:"mirrors,omitempty"`
	// System has what each MachineConfig asks of CoreOS, and Runtime the settings of each ContainerRuntimeConfig.
	System  []System          `json:"system,omitempty"`
	Runtime []json.RawMessage `json:"runtime,omitempty"`
	// NeedsCoreOS has a problem for each of those two, for a pool of any other release.
	NeedsCoreOS problem.List `json:"-"`
}

// System is the part of a MachineConfig's spec that takes a new operating system or a reboot.
type System struct {
	OSImageURL      string   `json:"osImageURL,omitempty"`
	ExtensionsImage string   `json:"baseOSExtensionsContainerImage,omitempty"`
	KernelType      string   `json:"kernelType,omitempty"`
	KernelArguments []string `json:"kernelArguments,omitempty"`
	Extensions      []string `json:"extensions,omitempty"`
}

// Arguments are the kernel's, one by one. An entry of KernelArguments may have several.
func (s System) Arguments() []string { return strings.Fields(strings.Join(s.KernelArguments, " ")) }

// HasOwnKernel reports whether it replaces the image's.
func (s System) HasOwnKernel() bool { return s.KernelType != "" && s.KernelType != "default" }

const machineConfigVersion = "machineconfiguration.openshift.io/v1"

// ReadCustom takes the objects of all a pool's ConfigMaps. As in OpenShift, those of one kind apply in the order of their names.
func ReadCustom(documents []userfile.Document) (custom Custom, problems problem.List) {
	for _, d := range slices.SortedStableFunc(slices.Values(documents), func(a, b userfile.Document) int { return cmp.Compare(a.Name, b.Name) }) {
		switch {
		case mirrorset.Is(d):
			rules, wrong := mirrorset.Rules(d)
			custom.Mirrors, problems = append(custom.Mirrors, rules...), append(problems, wrong...)
		case !slices.Contains([]string{"MachineConfig", "KubeletConfig", "ContainerRuntimeConfig"}, d.Kind):
			problems = append(problems, d.Problem("kind", fmt.Sprintf("Hangar cannot apply a %q to a node", d.Kind),
				"use a MachineConfig, which can write any file, a KubeletConfig, a ContainerRuntimeConfig or a mirror set")...)
		case d.APIVersion != machineConfigVersion:
			problems = append(problems, d.Problem("apiVersion", fmt.Sprintf("%s is not in %q", d.Kind, d.APIVersion), "write "+machineConfigVersion)...)
		case d.Kind == "MachineConfig":
			problems = append(problems, custom.addMachineConfig(d)...)
		case d.Kind == "ContainerRuntimeConfig":
			problems = append(problems, custom.addRuntimeConfig(d)...)
		default:
			problems = append(problems, custom.addKubeletConfig(d)...)
		}
	}
	if len(problems) == 0 {
		if _, err := Render(Config{Custom: custom}, ""); err != nil {
			problems.Add("spec.config", "the MachineConfigs do not go together: "+err.Error(), "")
		}
	}
	return custom, problems
}

type configObject[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            Spec              `json:"spec"`
	Status          json.RawMessage   `json:"status"`
}

func (c *Custom) addMachineConfig(d userfile.Document) problem.List {
	var object configObject[struct {
		Config json.RawMessage `json:"config"`
		FIPS   bool            `json:"fips"`
		System
	}]
	problems, spec := d.Decode(&object), &object.Spec
	problems = append(problems, c.addSystem(d, spec.System)...)
	if spec.FIPS {
		problems = append(problems, d.Problem("spec.fips", "Hangar cannot promise FIPS mode", "remove it")...)
	}
	if len(spec.Config) == 0 || string(spec.Config) == "null" {
		return problems
	}
	config, err := Parse(spec.Config)
	if err != nil {
		return append(problems, d.Problem("spec.config", err.Error(), "")...)
	}
	for _, p := range inapplicable(config) {
		problems = append(problems, d.Problem("spec.config."+p.Field, p.Cause, p.Fix)...)
	}
	c.Ignition = append(c.Ignition, canonical(spec.Config))
	return problems
}

// inapplicable lists what could be done at a first boot, but not to a machine that is running.
func inapplicable(config igntypes.Config) (found problem.List) {
	storage, header := config.Storage, config.Ignition
	header.Version = ""
	for _, field := range set(map[string]bool{
		"ignition": !equality.Semantic.DeepEqual(header, igntypes.Ignition{}), "passwd.groups": len(config.Passwd.Groups) > 0,
		"storage.disks": len(storage.Disks) > 0, "storage.filesystems": len(storage.Filesystems) > 0, "storage.luks": len(storage.Luks) > 0, "storage.raid": len(storage.Raid) > 0,
	}) {
		found.Add(field, "it asks for what cannot be changed on a running machine", "use only files, directories, links, systemd units and core's SSH keys")
	}
	for i, user := range config.Passwd.Users {
		if !equality.Semantic.DeepEqual(user, igntypes.PasswdUser{Name: SSHUser, SSHAuthorizedKeys: user.SSHAuthorizedKeys}) {
			found.Add(fmt.Sprintf("passwd.users[%d]", i), "Hangar manages no users", "give only the name core and its sshAuthorizedKeys")
		}
	}
	for i, f := range storage.Files {
		field := fmt.Sprintf("storage.files[%d]", i)
		if !IsInline(f.Contents) || len(f.Append) > 0 {
			found.Add(field, "its content is not all in the MachineConfig, so a change could go unseen", "give the whole of it in contents.source, as a data: URL")
		} else if _, err := Content(f.Contents); err != nil {
			found.Add(field+".contents", err.Error(), "")
		} else if f.Mode != nil && *f.Mode > 0o777 {
			found.Add(field+".mode", fmt.Sprintf("%d is %#o, which is more than permissions", *f.Mode, *f.Mode), "write it in decimal: 420 is 0644")
		}
	}
	for i, l := range storage.Links {
		if l.Hard != nil && *l.Hard {
			found.Add(fmt.Sprintf("storage.links[%d].hard", i), "Hangar makes only symbolic links", "remove it")
		}
	}
	for _, entry := range Entries(config) {
		if own := regexp.MustCompile(`^/(opt/hangar|etc/hangar|var/lib/hangar-node)(/|$)|^/etc/kubernetes/hangar-`); own.MatchString(entry.Path) {
			found.Add("storage", entry.Path+" is Hangar's own", "choose another path; a KubeletConfig changes the kubelet's settings")
		}
	}
	return found
}

func (c *Custom) addKubeletConfig(d userfile.Document) problem.List {
	type spec[T any] struct {
		Config T `json:"kubeletConfig"`
		// The pool's spec.config is what picks the nodes.
		Selector json.RawMessage `json:"machineConfigPoolSelector"`
	}
	var raw configObject[spec[map[string]json.RawMessage]]
	if problems := d.Decode(&configObject[spec[kubeletv1.KubeletConfiguration]]{}); len(problems) > 0 || json.Unmarshal(d.JSON, &raw) != nil {
		return problems
	} else if raw.Spec.Config == nil {
		return d.Problem("spec", "it has no kubeletConfig", "add one, or remove the object")
	}
	var problems problem.List
	for _, field := range []string{"authentication", "authorization", "tlsCertFile", "tlsPrivateKeyFile", "rotateCertificates", "serverTLSBootstrap", "healthzPort", "healthzBindAddress", "registerNode", "registerWithTaints"} {
		if raw.Spec.Config[field] != nil {
			problems = append(problems, d.Problem("spec.kubeletConfig."+field, "Hangar needs this setting to join or guard the node", "remove it")...)
		}
	}
	// The fields stay as they were written: the typed form would turn an empty list into no list.
	raw.Spec.Config["apiVersion"], _ = json.Marshal(KubeletKind().APIVersion)
	raw.Spec.Config["kind"], _ = json.Marshal(KubeletKind().Kind)
	dropIn, _ := json.Marshal(raw.Spec.Config)
	c.Kubelet = append(c.Kubelet, canonical(dropIn))
	return problems
}

func set(fields map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return !fields[name] })
}

// canonical sorts the keys of valid JSON.
func canonical(data []byte) json.RawMessage {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	data, _ = json.Marshal(value)
	return data
}

func (c Custom) mergeInto(config igntypes.Config) (igntypes.Config, error) {
	for _, raw := range c.Ignition {
		own, err := Parse(raw)
		if err != nil {
			return config, err
		}
		// As in OpenShift, a MachineConfig replaces what a machine came with.
		for i := range own.Storage.Files {
			f := &own.Storage.Files[i]
			f.Overwrite, f.Contents.Source, f.Contents.Compression = new(true), cmp.Or(f.Contents.Source, new("data:,")), cmp.Or(f.Contents.Compression, new(""))
		}
		for i := range own.Storage.Links {
			own.Storage.Links[i].Overwrite = new(true)
		}
		config = ignconfig.Merge(config, own)
	}
	merged, err := json.Marshal(config)
	if err == nil {
		_, err = Parse(merged)
	}
	return config, err
}
