package references

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

func (refs *collector) addComponentFiles(spec *v1beta1.HangarSpec) {
	refs.addFile("hangar.apiServer.auditPolicy", spec.APIServer.AuditPolicy,
		func(text []byte) error {
			_, err := clusterspec.ParseAuditPolicy(text)
			return err
		},
		func(in *Inputs) *[]byte { return &in.Files.AuditPolicy })
	refs.addFile("hangar.apiServer.admissionConfig", spec.APIServer.AdmissionConfig,
		func(text []byte) error {
			_, err := clusterspec.ParseAdmissionConfig(text)
			return err
		},
		func(in *Inputs) *[]byte { return &in.Files.AdmissionConfig })
	refs.addFile("hangar.scheduler.config", spec.Scheduler.Config,
		func(text []byte) error {
			_, err := clusterspec.ParseSchedulerConfig(text)
			return err
		},
		func(in *Inputs) *[]byte { return &in.Files.SchedulerConfig })
}

func (refs *collector) addFile(field string, ref *v1beta1.ConfigMapKey, check func([]byte) error, at func(*Inputs) *[]byte) {
	if ref == nil {
		return
	}
	key := cmp.Or(ref.Key, "config.yaml")
	take := func(e entries, in *Inputs) error {
		return e.copy(key, new([]byte), func(file []byte) error {
			text, err := userfile.Text(file)
			if err != nil {
				return err
			}
			*at(in) = text
			return check(text)
		})
	}
	give := func(in *Inputs) data {
		if *at(in) == nil {
			return nil
		}
		return data{key: *at(in)}
	}
	refs.add(field, ConfigMap, &corev1.LocalObjectReference{Name: ref.Name}, take, give)
}
