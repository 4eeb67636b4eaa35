package references

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
)

// ReadSecret returns the data of a Secret that is needed only for a while. No error quotes a value.
func ReadSecret(
	ctx context.Context, lookup Lookup, field string, ref *corev1.LocalObjectReference,
	check func(map[string][]byte) error,
) (map[string][]byte, error) {
	if ref == nil {
		return nil, nil
	}
	data, err := lookup(ctx, Secret, ref.Name)
	if errors.Is(err, ErrAbsent) {
		err = errors.New("does not exist\n  create it, or name another")
	} else if err == nil {
		err = check(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: Secret %s: %w", field, ref.Name, err)
	}
	return data, nil
}

// CheckAccess checks the data of a Secret with credentials for S3.
func CheckAccess(data map[string][]byte) error { return backup.Access(data).Check() }

// CheckIdentity checks the data of a Secret with an identity of age.
func CheckIdentity(data map[string][]byte) error {
	return entries(data).copy(v1beta1.AgeIdentityKey, new([]byte), func(file []byte) error {
		_, err := backup.ParseIdentities(append([]byte{}, file...))
		return err
	})
}
