package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

func rotateCommand() *cobra.Command {
	say := func(text string, newKubeconfig bool) func(*v1beta1.HostedCluster) (string, error) {
		return func(hc *v1beta1.HostedCluster) (string, error) {
			if newKubeconfig {
				return fmt.Sprintf("%s; connect with `hangar create kubeconfig %s`", text, nameArgs(hc)), nil
			}
			return text, nil
		}
	}
	return group("rotate", "Replace a cluster's certificates or keys",
		request{
			use:     "certs",
			short:   "Reissue every certificate of the control plane, ahead of its automatic renewal",
			ask:     func(spec *v1beta1.HangarSpec, token string) { spec.Rotate.Certs = token },
			outcome: say("has new certificates", false),
		}.command(),
		request{
			use:   "ca",
			short: "Replace every CA, so that all earlier certificates stop working",
			long: `Replace every CA in three steps: trust both, reissue every certificate, drop the old ones. The API server
restarts at each step, and the nodes follow without a drain. Every earlier kubeconfig stops working.`,
			ask:     func(spec *v1beta1.HangarSpec, token string) { spec.Rotate.CA = token },
			outcome: say("has new CAs", true),
		}.command(),
		request{
			use:   "encryption-key",
			short: "Replace the key that encrypts Secrets, and rewrite every Secret",
			check: func(hc *v1beta1.HostedCluster) error {
				if own := hc.Spec.SecretEncryption; own != nil && own.AESCBC != nil {
					return ownKeyError(hc, own.AESCBC.ActiveKey.Name)
				}
				return nil
			},
			ask:     func(spec *v1beta1.HangarSpec, token string) { spec.Rotate.EncryptionKey = token },
			outcome: say("has a new encryption key, and no other", false),
		}.command(),
		request{
			use:   "service-account-key",
			short: "Replace the key that signs service-account tokens, so that all earlier tokens stop working",
			long: `Replace the key that signs service-account tokens in two steps: sign with the new one and give every pod a new
token, then drop the old one. The API server restarts at each step, and pods keep running.`,
			check: func(hc *v1beta1.HostedCluster) error {
				if own := hc.Spec.ServiceAccountSigningKey; own != nil {
					return ownKeyError(hc, own.Name)
				}
				return nil
			},
			ask:     func(spec *v1beta1.HangarSpec, token string) { spec.Rotate.ServiceAccountKey = token },
			outcome: say("accepts none of its old service-account tokens", false),
		}.command(),
		request{
			use:     "admin-kubeconfigs",
			short:   "Revoke every kubeconfig that Hangar has issued, and end their connections",
			ask:     func(spec *v1beta1.HangarSpec, token string) { spec.Rotate.AdminKubeconfigs = token },
			outcome: say("accepts none of its old kubeconfigs", true),
		}.command(),
	)
}

func ownKeyError(hc *v1beta1.HostedCluster, secret string) error {
	return fmt.Errorf("cluster %s uses a key of your own\n  put a new one into the Secret %s, and Hangar rotates to that",
		hc.Name, secret)
}
