package pin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PayloadConfigMaps keeps payloads where every replica of the operator finds them, whatever becomes of its pod.
type PayloadConfigMaps struct {
	Client    client.Client
	Namespace string
}

const (
	// partSize is what fits into a ConfigMap.
	partSize = 900 << 10
	partKey  = "part"
)

func (s *PayloadConfigMaps) part(sha256 string, n int) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: fmt.Sprint("payload-", sha256, "-", n)},
	}
}

// put ends with a part that is not full, which is how get knows the last.
func (s *PayloadConfigMaps) put(ctx context.Context, sha256 string, data []byte) error {
	for n := 0; n*partSize <= len(data); n++ {
		part := s.part(sha256, n)
		part.Immutable = new(true)
		part.BinaryData = map[string][]byte{partKey: data[n*partSize : min((n+1)*partSize, len(data))]}
		if err := s.Client.Create(ctx, part); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("keeping the payload: %w", err)
		}
	}
	return nil
}

func (s *PayloadConfigMaps) get(ctx context.Context, sha256 string) (data []byte, err error) {
	for n := 0; len(data) == n*partSize; n++ {
		part := s.part(sha256, n)
		if err := s.Client.Get(ctx, client.ObjectKeyFromObject(part), part); err != nil {
			return nil, err
		}
		data = append(data, part.BinaryData[partKey]...)
	}
	return data, nil
}
