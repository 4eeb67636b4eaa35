package clusterspec

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
)

// Settings are the parts of a spec that reach a component as the user wrote them, so that only the component can say
// whether it starts with them.
type Settings struct {
	FeatureGate  *v1beta1.FeatureGateConfig
	FeatureGates map[string]bool
	Components   []v1beta1.ComponentSpec
	APIServer    v1beta1.APIServerOptions
	Scheduler    v1beta1.SchedulerOptions
	Files        ComponentFiles
}

// SettingsOf picks them out of a spec and its files.
func SettingsOf(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec, files ComponentFiles) Settings {
	s := Settings{
		FeatureGates: hangar.FeatureGates,
		Components:   hangar.Components,
		APIServer:    hangar.APIServer,
		Scheduler:    hangar.Scheduler,
		Files:        files,
	}
	if spec.Configuration != nil {
		s.FeatureGate = spec.Configuration.FeatureGate
	}
	return s
}

// PutInto replaces those of a spec and its files.
func (s Settings) PutInto(spec *v1beta1.ClusterSettings, hangar *v1beta1.HangarSpec, files *ComponentFiles) {
	hangar.FeatureGates, hangar.Components = s.FeatureGates, s.Components
	hangar.APIServer, hangar.Scheduler = s.APIServer, s.Scheduler
	*files = s.Files
	if spec.Configuration == nil && s.FeatureGate != nil {
		spec.Configuration = &v1beta1.ClusterConfiguration{}
	}
	if spec.Configuration != nil {
		spec.Configuration.FeatureGate = s.FeatureGate
	}
}

// A Setting is one gate, flag or file.
type Setting struct {
	// Field is where the spec has it, and Name what a component calls it.
	Field, Name string
	Value       string
}

// For lists the settings that reach a component's command line.
func (s Settings) For(component string) (all []Setting) {
	if slices.Contains(release.ControlPlanePrograms(), component) {
		all = s.gates()
	}
	for i, c := range s.Components {
		if c.Name != component {
			continue
		}
		for _, flag := range slices.Sorted(maps.Keys(c.ExtraArgs)) {
			all = append(all, Setting{FlagField(i, flag), flag, c.ExtraArgs[flag]})
		}
	}
	addFile := func(field, flag string, content []byte) {
		if content != nil {
			all = append(all, Setting{field, flag, string(content)})
		}
	}
	switch component {
	case v1beta1.KubeScheduler:
		addFile("spec.hangar.scheduler.config", "config", s.Files.SchedulerConfig)
	case v1beta1.KubeAPIServer:
		addFile("spec.hangar.apiServer.auditPolicy", "audit-policy-file", s.Files.AuditPolicy)
		addFile("spec.hangar.apiServer.admissionConfig", "admission-control-config-file", s.Files.AdmissionConfig)
		for i, issuer := range s.APIServer.AdditionalIssuers {
			all = append(all, Setting{
				fmt.Sprintf("spec.hangar.apiServer.additionalIssuers[%d]", i), "service-account-issuer", issuer,
			})
		}
	}
	return all
}

func (s Settings) gates() (all []Setting) {
	spec := &v1beta1.ClusterSettings{Configuration: &v1beta1.ClusterConfiguration{FeatureGate: s.FeatureGate}}
	gates := FeatureGates(spec, &v1beta1.HangarSpec{FeatureGates: s.FeatureGates})
	for _, gate := range slices.Sorted(maps.Keys(gates)) {
		field := fmt.Sprintf("spec.hangar.featureGates[%s]", gate)
		if _, ok := s.FeatureGates[gate]; !ok {
			field = fmt.Sprintf("spec.configuration.featureGate.customNoUpgrade (%s)", gate)
		}
		all = append(all, Setting{field, gate, strconv.FormatBool(gates[gate])})
	}
	if set := s.FeatureGate; set != nil && set.FeatureSet != "" && set.FeatureSet != v1beta1.CustomFeatureSet {
		all = append(all, Setting{"spec.configuration.featureGate.featureSet", "featureSet", set.FeatureSet})
	}
	return all
}

// StoragePrefix is the API server's etcd-prefix, if the user set one.
func (s Settings) StoragePrefix() Setting {
	for _, setting := range s.For(v1beta1.KubeAPIServer) {
		if setting.Name == "etcd-prefix" {
			return setting
		}
	}
	return Setting{}
}
