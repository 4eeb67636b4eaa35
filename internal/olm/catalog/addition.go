package catalog

import (
	"io/fs"
	"slices"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// An Addition is a bundle as its authors made it, before it has a place in a catalog.
type Addition struct {
	*Bundle
	// Source is the image or directory that it came from.
	Source string
	CSV    *operatorsv1alpha1.ClusterServiceVersion
	// Channels may be empty until the bundle is added to a catalog.
	Channels []string

	defaultChannel string
	entry          Entry
}

// Channel is the one to subscribe to, once the bundle is in a catalog.
func (a *Addition) Channel() string {
	if slices.Contains(a.Channels, a.defaultChannel) {
		return a.defaultChannel
	}
	return a.Channels[0]
}

func (r Reader) readBundle(files fs.FS, source, image string) (*Addition, error) {
	b, err := bundle.Read(files, source, image, r.warn)
	if err != nil {
		return nil, err
	}
	a := &Addition{
		Bundle: &Bundle{
			Schema:        bundleSchema,
			Name:          b.Name,
			Package:       b.Package,
			Image:         b.Image,
			Properties:    b.Properties,
			RelatedImages: b.RelatedImages,
		},
		Source:         b.Source,
		CSV:            b.CSV,
		Channels:       b.Channels,
		defaultChannel: b.DefaultChannel,
		entry: Entry{
			Name:      b.Name,
			Replaces:  b.CSV.Spec.Replaces,
			Skips:     b.CSV.Spec.Skips,
			SkipRange: b.CSV.Annotations[operatorsv1alpha1.SkipRangeAnnotationKey],
		},
	}
	r.warn(a.entry.dropMalformedRange(source)...)
	return a, nil
}
