package references

import (
	"context"
	"errors"
	"fmt"
	"strings"

	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// ReadPoolConfig reads and checks the ConfigMaps that a pool's spec.config names.
func ReadPoolConfig(
	ctx context.Context, pool *v1beta1.NodePool, lookup Lookup,
) (custom ignition.Custom, problems InputProblems, err error) {
	var documents []userfile.Document
	for i, ref := range pool.Spec.Config {
		field := fmt.Sprintf("spec.config[%d]", i)
		object := fmt.Sprintf("ConfigMap %s/%s", pool.Namespace, ref.Name)
		if len(utilvalidation.IsDNS1123Subdomain(ref.Name)) > 0 {
			problems.Malformed.Add(field, fmt.Sprintf("%q is not the name of a ConfigMap", ref.Name),
				"name one in the pool's own namespace")
			continue
		}
		var text []byte
		data, err := lookup(ctx, ConfigMap, ref.Name)
		if errors.Is(err, ErrAbsent) {
			problems.Absent.Add(field, object+" does not exist", "create it, or name another")
			continue
		}
		if err != nil {
			return custom, problems, fmt.Errorf("reading %s: %w", object, err)
		}
		if err := entries(data).copy(v1beta1.MachineConfigKey, &text, func([]byte) error { return nil }); err != nil {
			problems.Malformed.Add(field, object+": "+err.Error(), "")
			continue
		}
		if text, err = userfile.Text(text); err != nil {
			problems.Malformed.Add(field, object+": "+err.Error(), "")
			continue
		}
		more, wrong := userfile.Documents(object, text)
		documents = append(documents, more...)
		if len(more)+len(wrong) == 0 {
			problems.Malformed.Add(field, object+": its key config holds no object",
				"put a MachineConfig or a KubeletConfig there")
		}
		addAll(&problems.Malformed, field, wrong)
	}
	custom, wrong := ignition.ReadCustom(documents)
	addAll(&problems.Malformed, "spec.config", wrong)
	return custom, problems, nil
}

// NeedsCoreOS lists what a pool's configuration asks for, and its release cannot do. That may not be known yet.
func NeedsCoreOS(custom ignition.Custom, release v1beta1.WorkerRelease) (found problem.List) {
	if release.Image != "" && !release.OpenShift {
		addAll(&found, "spec.config", custom.NeedsCoreOS)
	}
	return found
}

// addAll puts problems inside a ConfigMap under the field that names it.
func addAll(to *problem.List, field string, problems problem.List) {
	for _, p := range problems {
		to.Add(field, strings.TrimPrefix(p.Error(), field+": "), "")
	}
}
