package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/nodepool/bootstrap"
	"github.com/hangar-project/hangar/internal/nodepool/configclient"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

func createIgnitionCommand() *cobra.Command {
	var t target
	var output format
	var ttl time.Duration
	var whole bool
	var form string
	cmd := &cobra.Command{
		Use:   "ignition --nodepool NAME",
		Short: "Print the user data that makes a machine a worker",
		Long: `Print a pool's user data, for "hangar join" or a system that runs Ignition or cloud-init.
Any number of machines can use it. It holds a token, which lasts for 5.5 to 11 hours,
and at most 2 after the pool's configuration changes.`,
		Example: "  hangar create ignition --nodepool demo > worker.ign\n" +
			"  hangar create ignition --nodepool demo --ttl 720h > /srv/pxe/worker.ign",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("ttl") && ttl <= 0 {
				return misuse("--ttl must be more than 0")
			}
			if form != string(v1beta1.FormatIgnition) && form != string(v1beta1.FormatCloudConfig) {
				return misuse("--format is %s or %s", v1beta1.FormatIgnition, v1beta1.FormatCloudConfig)
			}
			ctx := cmd.Context()
			p := newProgress(cmd.ErrOrStderr())
			defer p.stop()
			m, pool, err := t.pool(ctx, args)
			if err != nil {
				return err
			}
			secret, err := m.userData(ctx, pool, p)
			if err != nil {
				return err
			}
			data := secret.Data[v1beta1.UserDataKey]
			if whole {
				bounded, cancel := context.WithTimeout(ctx, 5*time.Minute)
				defer cancel()
				data, err = configclient.Preview(bounded, data, p.step)
			} else if ttl > 0 {
				data, err = m.lastingUserData(ctx, pool, secret, ttl, p)
			}
			p.stop()
			if err != nil {
				return err
			}
			if output == "" && !whole {
				if data, err = ignition.InFormat(data, v1beta1.BootstrapFormat(form)); err != nil {
					return err
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", bytes.TrimSpace(data))
				return err
			}
			output = cmp.Or(output, "json")
			return output.print(cmd.OutOrStdout(), json.RawMessage(data))
		},
	}
	t.addPoolFlags(cmd)
	output.addFlag(cmd)
	cmd.Flags().StringVar(&t.name, "nodepool", "", "the pool that the machine is to join")
	cmd.Flags().DurationVar(&ttl, "ttl", 0, "make a token of its own that lasts this long, or until its Secret is deleted")
	cmd.Flags().BoolVar(&whole, "payload", false, "print the configuration that the user data leads to, pull secret included")
	cmd.Flags().StringVar(&form, "format", string(v1beta1.FormatIgnition), "ignition, or cloud-config for a system that runs cloud-init")
	cmd.MarkFlagsMutuallyExclusive("ttl", "payload")
	cmd.MarkFlagsMutuallyExclusive("format", "payload")
	cmd.MarkFlagsMutuallyExclusive("format", "output")
	return cmd
}

// userData waits for a new pool, or a changed one, to have some.
func (m *management) userData(ctx context.Context, pool *v1beta1.NodePool, p *progress) (*corev1.Secret, error) {
	pool, err := m.awaitPool(ctx, pool, time.Minute, p, func(now *v1beta1.NodePool) bool {
		release := fleet.PoolCondition(now, v1beta1.ValidReleaseImage).Status
		return now.Status.Hangar.UserData != nil && (release == metav1.ConditionTrue || release == metav1.ConditionFalse)
	})
	if err != nil {
		return nil, err
	}
	if fault := fleet.PoolError(pool); fault != nil {
		p.warn("machines get the last configuration that was valid: %v", fault)
	}
	var secret corev1.Secret
	err = m.Get(ctx, client.ObjectKey{Namespace: pool.Namespace, Name: pool.Status.Hangar.UserData.Name}, &secret)
	return &secret, m.explain(err)
}

func (m *management) lastingUserData(
	ctx context.Context, pool *v1beta1.NodePool, usual *corev1.Secret, ttl time.Duration, p *progress,
) ([]byte, error) {
	until := time.Now().Add(ttl)
	token := uuid.NewString()
	secret := bootstrap.Lasting(pool, owned.ID(usual), token, until)
	data, err := ignition.WithToken(usual.Data[v1beta1.UserDataKey], token)
	if err != nil {
		return nil, err
	}
	if err := m.Create(ctx, secret); err != nil {
		return nil, m.explain(err)
	}
	p.done("good until %s; revoke it with `kubectl delete secret -n %s %s`",
		until.UTC().Format(time.RFC3339), secret.Namespace, secret.Name)
	return data, nil
}
