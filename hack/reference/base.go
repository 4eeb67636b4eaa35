package main

import (
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/bootstrap/install"
)

// writeBase writes what `hangar install` applies, less the settings that its flags give.
func writeBase(path string) error {
	s := install.Defaults()
	s.Image = install.PlaceholderImage
	objects, err := install.Objects(s)
	if err != nil {
		return err
	}
	text, err := install.Render(slices.DeleteFunc(objects, func(o client.Object) bool { _, secret := o.(*corev1.Secret); return secret }))
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("# Written by `make generate`. Do not edit.\n"), text...), 0o644)
}
