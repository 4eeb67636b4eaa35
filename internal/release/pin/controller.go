package pin

import (
	"context"
	"errors"
	"os/exec"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/registry"
)

// A Controller is a component that only some clusters need.
type Controller struct {
	// Binary also names it among a release's components.
	Binary string
	// Image is upstream's, if it publishes one. Path is the binary's in that, unless it is on the image's PATH.
	Image, Path string
}

// Autoscaler is the one for a minor version of Kubernetes.
func Autoscaler(minor string) Controller {
	return Controller{
		Binary: v1beta1.ClusterAutoscaler,
		Image:  release.UpstreamRegistry + "/autoscaling/cluster-autoscaler:v" + minor + ".0",
		Path:   "/" + v1beta1.ClusterAutoscaler,
	}
}

// Controller takes one from the pinned release that the request names, or else from PATH or upstream's image.
func (r *Resolver) Controller(ctx context.Context, request Request, want Controller) (*v1beta1.PinnedController, error) {
	client, rel, err := r.open(ctx, request, release.Description)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	program, err := r.controllerProgram(ctx, client, rel, want)
	if err != nil {
		return nil, err
	}
	return &v1beta1.PinnedController{Release: request.Image, Program: program, Hangar: r.Self}, nil
}

func (r *Resolver) controllerProgram(
	ctx context.Context, client *registry.Client, rel *release.Release, want Controller,
) (program v1beta1.Program, err error) {
	_, ofRelease := rel.Component(want.Binary)
	if path, missing := exec.LookPath(want.Binary); missing == nil && !ofRelease && !r.Runtime.Images {
		program, err = r.Store.AddFile(want.Binary, path)
		program.Source = "PATH"
		return program, err
	}
	if !ofRelease && want.Image == "" && r.Runtime.Images {
		return program, errors.New("the release has no component of that name")
	}
	if !ofRelease && want.Image == "" {
		return program, errors.New("it is neither in the release nor on the PATH of the last `hangar up`")
	}
	if !ofRelease {
		rel = &release.Release{Components: []release.Component{{Name: want.Binary, Image: want.Image}}}
	}
	var programs []v1beta1.Program
	if r.Runtime.Images {
		programs, err = r.programsInImages(ctx, client, rel, []string{want.Binary})
	} else {
		programs, err = r.imagePrograms(ctx, client, rel, wanted{
			programs:     []string{want.Binary},
			architecture: r.Architecture,
			where:        "the management side",
			version:      func(context.Context, string) (string, error) { return rel.Version, nil },
		}, func(string) {})
	}
	if err != nil {
		return program, err
	}
	if !ofRelease && programs[0].Path == "" {
		programs[0].Path = want.Path
	}
	return programs[0], nil
}

// HasController reports whether one that was pinned, which may be nil, can still be run.
func (r *Resolver) HasController(pinned *v1beta1.PinnedController) bool {
	return pinned != nil && r.has(pinned.Programs()...)
}
