package pin

import (
	"bytes"
	"context"
	"fmt"
	"os"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift/machineconfig"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release"
)

// MachineConfigTools gets what renders the configuration of an OpenShift pool, for the management side's
// architecture whatever the pool's. The release is named by digest: once the store has them, it needs no registry.
func (r *Resolver) MachineConfigTools(ctx context.Context, request Request, progress Progress) (machineconfig.Tools, error) {
	if _, tools, ok := r.recallMachineConfigTools(request.Image); ok {
		return tools, nil
	}
	tools, err := r.fetchMachineConfigTools(ctx, request, progress)
	if err != nil {
		return tools, err
	}
	packed, err := statefile.Pack(tools)
	if err != nil {
		return tools, err
	}
	kept, err := r.Store.Add(machineConfigTools, bytes.NewReader(packed))
	if err != nil {
		return tools, err
	}
	return tools, r.Store.Remember(request.Image+" "+machineConfigTools, kept)
}

const machineConfigTools = "machine-config-tools"

func (r *Resolver) recallMachineConfigTools(image string) (kept v1beta1.Program, _ machineconfig.Tools, ok bool) {
	kept, ok = r.Store.Recall(image + " " + machineConfigTools)
	packed, _ := os.ReadFile(r.Store.Path(kept))
	tools, err := statefile.Unpack[machineconfig.Tools](packed)
	return kept, tools, ok && err == nil && r.has(tools.Release.Programs...)
}

func (r *Resolver) fetchMachineConfigTools(
	ctx context.Context, request Request, progress Progress,
) (tools machineconfig.Tools, err error) {
	client, rel, err := r.open(ctx, request, release.Everything)
	if err != nil {
		return tools, err
	}
	defer client.Close()
	pinned, _, err := describe(rel)
	if err != nil {
		return tools, err
	}
	want := r.controlPlane(rel)
	want.programs = []string{machineconfig.Operator, machineconfig.Controller}
	if r.Runtime.Images {
		pinned.Programs, err = r.programsInImages(ctx, client, rel, want.programs)
	} else {
		pinned.Programs, err = r.imagePrograms(ctx, client, rel, want, progress)
	}
	if err != nil {
		return tools, err
	}
	component, _ := rel.Provider(machineconfig.Operator)
	image, err := componentImage(ctx, client, rel, component, want.architecture, want.where)
	if err != nil {
		return tools, err
	}
	if rel.Artifact.Ref.Layout != "" {
		// The controller wants a name in a registry, although it asks none.
		pinned.Image = release.LayoutRepository + "@" + rel.Artifact.Digest.String()
	}
	tools = machineconfig.Tools{Release: pinned, References: rel.References()}
	if tools.Templates, err = release.ReadTree(ctx, image, machineconfig.TemplateDir); err != nil {
		return tools, fmt.Errorf("component %s: %w", component.Name, err)
	}
	return tools, nil
}
