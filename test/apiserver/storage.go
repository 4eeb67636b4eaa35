package apiserver

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// storeDefinitions writes CRDs into etcd as long established. Creating them would take seconds, and the API server
// delays each create of a kind that is new to it by two more.
func (s *Server) storeDefinitions(ctx context.Context, definitions []*apiextensionsv1.CustomResourceDefinition) error {
	since := metav1.NewTime(time.Now().Add(-time.Minute))
	for _, definition := range definitions {
		d := definition.DeepCopy()
		d.UID, d.CreationTimestamp, d.Generation = uuid.NewUUID(), since, 1
		apiextensionsv1.SetDefaults_CustomResourceDefinition(d)
		d.Status.AcceptedNames = d.Spec.Names
		d.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{
			{Type: apiextensionsv1.NamesAccepted, Reason: "NoConflicts", Message: "no conflicts found"},
			{Type: apiextensionsv1.Established, Reason: "InitialNamesAccepted", Message: "the initial names have been accepted"},
		}
		for i := range d.Status.Conditions {
			d.Status.Conditions[i].Status = apiextensionsv1.ConditionTrue
			d.Status.Conditions[i].LastTransitionTime = since
		}
		value, err := json.Marshal(d)
		if err != nil {
			return err
		}
		if _, err := s.store.Put(ctx, "/registry/apiextensions.k8s.io/customresourcedefinitions/"+d.Name, string(value)); err != nil {
			return err
		}
	}
	return nil
}

// A Change is a write to etcd.
type Change struct {
	// Key is below /registry/, such as secrets/default/name.
	Key     string
	Deleted bool
	// Before is what a deletion removed. It is JSON for a custom resource.
	Before []byte
}

// Watch calls changed for each write from now until ctx ends. It costs the API server nothing. The result waits for that end.
func (s *Server) Watch(ctx context.Context, changed func(Change)) (wait func()) {
	responses := s.store.Watch(ctx, "/registry/", clientv3.WithPrefix(), clientv3.WithPrevKV())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for response := range responses {
			for _, event := range response.Events {
				change := Change{Key: strings.TrimPrefix(string(event.Kv.Key), "/registry/")}
				if event.Type == clientv3.EventTypeDelete && event.PrevKv != nil {
					change.Deleted, change.Before = true, event.PrevKv.Value
				}
				changed(change)
			}
		}
	}()
	return func() { <-ended }
}

// Checkpoint spares the objects that exist now from Reset.
func (s *Server) Checkpoint(ctx context.Context) error {
	response, err := s.store.Get(ctx, "/")
	if err != nil {
		return err
	}
	s.initial = response.Header.Revision
	return nil
}

// Reset deletes every object that was made since the checkpoint, in etcd itself: no finalizer or policy has a say.
func (s *Server) Reset(ctx context.Context) error {
	made, err := s.store.Get(ctx, "/registry/", clientv3.WithPrefix(), clientv3.WithMinCreateRev(s.initial+1))
	if err != nil {
		return err
	}
	for _, entry := range made.Kvs {
		key := string(entry.Key)
		if strings.HasPrefix(key, "/registry/leases/kube-system/") {
			continue // the API server's own
		}
		if _, err := s.store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
