package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// Whole returns what writes all of one machine's configuration, with its programs and a credential to join with.
func (s *Supplies) Whole(
	plane *Plane, pool *v1beta1.NodePool, served Served,
) func(ctx context.Context, machine string, to io.Writer) error {
	return func(ctx context.Context, machine string, to io.Writer) error {
		supply := s.Get(plane, pool, served)
		config := plane.Config(served)
		agent := supply.Value.Agent
		if supply.Err != nil {
			return supply.Err
		}
		if !supply.Done {
			return errors.New("the pool's release is not at hand yet")
		}
		rendered, err := supply.Value.render(config, client.ObjectKeyFromObject(pool).String())
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		records, err := plane.Records(ctx, s.Guests)
		if err != nil {
			return err
		}
		delivery := supply.Value.delivery(plane, pool, served)
		delivery.BootstrapToken, err = records.Mint(ctx, pool.Name, machine)
		if err != nil {
			return fmt.Errorf("making the machine's credential in the cluster: %w", err)
		}
		return delivery.WriteWhole(to, rendered, config.Cluster, map[string]string{
			delivery.Kubelet: s.Resolver.Store.Path(supply.Value.Kubelet), delivery.Agent: s.Resolver.Store.Path(agent),
		})
	}
}

func (s Supply) delivery(plane *Plane, pool *v1beta1.NodePool, served Served) ignition.Delivery {
	spec := &plane.Object.Spec
	return ignition.Delivery{
		Kubelet:       s.Kubelet.SHA256,
		Agent:         s.Agent.SHA256,
		Taints:        served.Taints,
		ExternalCloud: spec.Hangar.CloudControllerManager != nil && pool.Spec.Platform.Type == spec.Platform.Type,
	}
}

func (s Supply) render(config ignition.Config, pool string) (ignition.Rendered, error) {
	if config.OpenShift != nil {
		return ignition.RenderOpenShift(config, pool, s.MachineConfig)
	}
	return ignition.Render(config, pool)
}
