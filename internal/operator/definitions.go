package operator

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hangar-project/hangar/internal/kinds"
)

const digestAnnotation = "hangar.dev/digest"

// InstallDefinitions puts Hangar's CRDs on a management API, and returns once they are served.
func InstallDefinitions(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	c, err := client.New(config, client.Options{Scheme: kinds.Scheme()})
	if err != nil {
		return err
	}
	definitions, err := kinds.Definitions()
	if err != nil {
		return err
	}
	for _, want := range definitions {
		if err := install(ctx, c, want); err != nil {
			return fmt.Errorf("installing %s: %w", want.Name, err)
		}
	}
	for _, d := range definitions {
		// Discovery, which the controllers need, follows the condition and cannot be watched.
		err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			if err := c.Get(ctx, client.ObjectKeyFromObject(d), d); err != nil {
				return false, err
			}
			_, err := c.RESTMapper().RESTMapping(schema.GroupKind{Group: d.Spec.Group, Kind: d.Spec.Names.Kind},
				d.Spec.Versions[0].Name)
			return err == nil && apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", d.Name, err)
		}
	}
	return nil
}

func install(ctx context.Context, c client.Client, want *apiextensionsv1.CustomResourceDefinition) error {
	content, err := json.Marshal(want)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(content))
	have := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: want.Name}}
	_, err = controllerutil.CreateOrUpdate(ctx, c, have, func() error {
		if have.Annotations[digestAnnotation] != digest {
			have.Labels, have.Spec = want.Labels, want.Spec
			metav1.SetMetaDataAnnotation(&have.ObjectMeta, digestAnnotation, digest)
		}
		return nil
	})
	return err
}
