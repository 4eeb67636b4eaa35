package hangartest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/hangar-project/hangar/internal/lib/userfile"
)

const (
	definitionKind = "CustomResourceDefinition"
	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"
)

type manifests []userfile.Document

func readManifests(crds, webhooks []string) (manifests, error) {
	definitions, definitionsErr := read(crds, definitionKind)
	configurations, configurationsErr := read(webhooks, mutatingKind, validatingKind)
	return slices.Concat(definitions, configurations), errors.Join(definitionsErr, configurationsErr)
}

func read(paths []string, kinds ...string) (all manifests, _ error) {
	for _, path := range paths {
		documents, problems := userfile.Load([]string{path}, strings.NewReader(""))
		documents = slices.DeleteFunc(documents, func(d userfile.Document) bool { return !slices.Contains(kinds, d.Kind) })
		if err := problems.Err(); err != nil {
			return nil, err
		}
		if len(documents) == 0 {
			return nil, fmt.Errorf("%s has no %s\n  a relative path begins in the test's package", path, strings.Join(kinds, " or "))
		}
		all = append(all, documents...)
	}
	return all, nil
}

// A definition has the fields of a CRD that say what it serves.
type definition struct {
	Spec struct {
		Group    string
		Names    struct{ Plural string }
		Versions []struct {
			Name   string
			Served bool
		}
	}
}

// install applies them, so that a clone's own are updated.
func (m manifests) install(ctx context.Context, cluster *Cluster, serves bool) error {
	api, err := discovery.NewDiscoveryClientForConfig(cluster.Config)
	if err != nil {
		return err
	}
	if serves {
		if err := cluster.Webhooks.prepare(ctx); err != nil {
			return err
		}
	}
	awaited := map[string]bool{}
	for _, d := range m {
		body, err := cluster.Webhooks.redirect(d)
		if err == nil {
			err = api.RESTClient().Patch(types.ApplyPatchType).AbsPath("apis", d.APIVersion, strings.ToLower(d.Kind)+"s", d.Name).
				Param("fieldManager", "hangartest").Param("force", "true").Body(body).Do(ctx).Error()
		}
		var crd definition
		if err = errors.Join(err, json.Unmarshal(d.JSON, &crd)); err != nil {
			return fmt.Errorf("%s: %s: %w", d.File, d.Name, err)
		}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				awaited[crd.Spec.Group+"/"+version.Name+"/"+crd.Spec.Names.Plural] = true
			}
		}
	}
	err = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		if len(awaited) == 0 {
			return true, nil
		}
		_, lists, _ := api.ServerGroupsAndResources()
		for _, list := range lists {
			for _, resource := range list.APIResources {
				delete(awaited, list.GroupVersion+"/"+resource.Name)
			}
		}
		return len(awaited) == 0, nil
	})
	for name := range awaited {
		return fmt.Errorf("%s is not served: %w\n  see whether another CRD has one of its names", name, err)
	}
	return err
}

// redirect returns a document with its webhooks pointed at the server, if there is one.
func (s WebhookServer) redirect(d userfile.Document) ([]byte, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(d.JSON); err != nil || s.Port == 0 {
		return d.JSON, err
	}
	// The three kinds have the same clientConfig, in these places.
	holders, _ := object.Object["webhooks"].([]any)
	conversion, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "conversion", "webhook")
	for _, holder := range append(holders, conversion) {
		fields, _ := holder.(map[string]any)
		written, _ := fields["clientConfig"].(map[string]any)
		var config admissionv1.WebhookClientConfig
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(written, &config)
		if err == nil && config.Service != nil {
			fields["clientConfig"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(s.clientConfig(config.Service.Path))
		}
		if err != nil {
			return nil, err
		}
	}
	return object.MarshalJSON()
}
