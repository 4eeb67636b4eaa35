package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/lib/problem"
)

// shortLived are the flags that ask for a credential of one's own.
type shortLived struct {
	ttl    time.Duration
	user   string
	groups []string
}

func (s *shortLived) addFlags(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&s.ttl, "ttl", 8*time.Hour, "with this, --user or --group: how long the new credential lasts")
	cmd.Flags().StringVar(&s.user, "user", "",
		"the user that it is for, who has only the rights that RBAC gives (default: an administrator)")
	cmd.Flags().StringArrayVar(&s.groups, "group", nil, "a group of that user; repeatable")
}

// wanted also checks the flags.
func (s *shortLived) wanted(cmd *cobra.Command, name string) (bool, error) {
	switch flags := cmd.Flags(); {
	case !flags.Changed("ttl") && !flags.Changed("user") && !flags.Changed("group"):
		return false, nil
	case name == "":
		return false, misuse("--ttl, --user and --group take the name of one cluster")
	case s.user == "" && (flags.Changed("user") || flags.Changed("group")):
		return false, misuse("name the user with --user")
	case s.ttl < 5*time.Second || s.ttl > plan.DefaultLifetime:
		return false, misuse("--ttl: give a duration from 5s to 8760h")
	case s.user == "":
		s.user = plan.AdminUser
		s.groups = []string{plan.AdminGroup}
	}
	return true, nil
}

// issue makes a key, which never leaves this process but in its output, and has the operator sign it.
func (s *shortLived) issue(
	ctx context.Context, m *management, hc *v1beta1.HostedCluster,
) (credential clientcmdv1.AuthInfo, err error) {
	if credential.ClientKeyData, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return credential, err
	}
	public, err := pki.PublicKeys(credential.ClientKeyData)
	if err != nil {
		return credential, err
	}
	c := &hangarv1.ClientCertificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: hc.Namespace, GenerateName: hc.Name + "-"},
		Spec: hangarv1.ClientCertificateSpec{
			ClusterName: hc.Name,
			User:        s.user,
			Groups:      s.groups,
			TTL:         metav1.Duration{Duration: s.ttl},
			PublicKey:   string(public),
		},
	}
	if err := controllerutil.SetOwnerReference(hc, c, m.Scheme()); err != nil {
		return credential, err
	}
	if err := m.Create(ctx, c); err != nil {
		return credential, m.explain(err)
	}
	err = follow(ctx, m, c, &hangarv1.ClientCertificateList{}, requestTimeout,
		func(now *hangarv1.ClientCertificate) (bool, error) {
			if now == nil {
				return false, errors.New("the request expired, or was deleted")
			}
			ready := meta.FindStatusCondition(now.Status.Conditions, v1beta1.Ready)
			if ready != nil && ready.Status == metav1.ConditionFalse {
				return false, errors.New(problem.Unfold(ready.Message))
			}
			credential.ClientCertificateData = []byte(now.Status.Certificate)
			return now.Status.Certificate != "", nil
		})
	if err != nil {
		_ = m.Delete(context.WithoutCancel(ctx), c)
		return credential, fmt.Errorf("the operator has signed nothing: %w", err)
	}
	return credential, nil
}
