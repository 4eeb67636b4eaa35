package lifecycle

import (
	"errors"
	"fmt"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
)

// rotating replaces the CAs, the service-account key or the encryption key, in stages that each work with the one
// before. It is never undone, and can wait at any stage.
type rotating struct{}

func (rotating) name() v1beta1.Operation { return v1beta1.OperationRotate }

func isNew(request, done string) bool { return request != "" && request != done }

// replaceAtOnce carries out the requests that take no stages, and so wait for nothing but a restore.
func (c *ControlPlane) replaceAtOnce() error {
	if c.Restoring() {
		return nil
	}
	asked := c.Wanted.Spec.Hangar.Rotate
	if isNew(asked.Certs, c.Rotated.Certs) {
		c.Rotated.Certs = asked.Certs
		c.Certificates = nil
	}
	if isNew(asked.AdminKubeconfigs, c.Rotated.AdminKubeconfigs) {
		c.Rotated.AdminKubeconfigs = asked.AdminKubeconfigs
		c.Withdrawing = true
		if err := errors.Join(c.Revoke(c.ID, pki.AdminCA, c.Now), c.ReplaceKubeadmin()); err != nil {
			return err
		}
	}
	c.replaceUnusedKMSKey()
	own := c.Wanted.Inputs.SigningKey
	if own == nil {
		return nil
	}
	// The user's key signs at once. A new one also answers a request to replace the old.
	changes := c.TokenKeyChanges
	err := c.SignWith(own)
	if c.TokenKeyChanges != changes {
		c.Rotated.ServiceAccountKey = asked.ServiceAccountKey
	}
	return err
}

// nextRotation is the first stage of the rotation that should begin, or "".
func (c *ControlPlane) nextRotation() v1beta1.RotationStage {
	asked, inputs := c.Wanted.Spec.Hangar.Rotate, &c.Wanted.Inputs
	switch {
	// The cluster's users may hold up another rotation, and must not hold up the CAs with it.
	case isNew(asked.CA, c.Rotated.CA) && !c.ReplacingCAs():
		return v1beta1.RotationTrustingNewCA
	case c.Stage != "":
		return ""
	case c.OldTokenKeys != nil, inputs.SigningKey == nil && isNew(asked.ServiceAccountKey, c.Rotated.ServiceAccountKey):
		return v1beta1.RotationReissuingTokens
	case isNew(asked.EncryptionKey, c.Rotated.EncryptionKey), !c.isWanted(c.Keyring[0]):
		return v1beta1.RotationReadingNewKey
	}
	return ""
}

func (rotating) wanted(c *ControlPlane) bool { return c.nextRotation() != "" }

func (rotating) underway(c *ControlPlane) bool { return c.Rotating() }

func (rotating) yields(_ *ControlPlane, to operation) bool {
	switch to.(type) {
	case restoring, reconfiguring, readdressing, rotating:
		return true
	}
	return false
}

func (rotating) begin(c *ControlPlane) error {
	asked := c.Wanted.Spec.Hangar.Rotate
	stage := c.nextRotation()
	c.Interrupted = c.Stage
	c.Stage = stage
	switch {
	case stage == v1beta1.RotationTrustingNewCA:
		c.Rotated.CA = asked.CA
		return c.AddAuthorities(c.ID, c.Now)
	case stage == v1beta1.RotationReadingNewKey:
		if asked.EncryptionKey != "" {
			c.Rotated.EncryptionKey = asked.EncryptionKey
		}
		c.bringInKey()
	case c.OldTokenKeys == nil: // else the user's new key signs already
		c.Rotated.ServiceAccountKey = asked.ServiceAccountKey
		key, err := pki.NewSigningKey()
		if err != nil {
			return err
		}
		return c.SignWith(key)
	}
	return nil
}

// withdrawsNow is false in the first two stages of replacing the CAs. The third withdraws all that was dropped.
func (c *ControlPlane) withdrawsNow() bool { return c.Withdrawing && c.Others == nil }

// waitsForNodes reports whether the stage ends only once every node has taken up the keys.
func (c *ControlPlane) waitsForNodes() bool {
	return !c.withdrawsNow() && (c.ReplacingCAs() || c.Stage == v1beta1.RotationReissuingTokens)
}

func (rotating) shape(c *ControlPlane, shape *Shape) { shape.WatchNodes = c.waitsForNodes() }

// keysInUse reports whether every process, and every node that matters, runs with the keys as they are.
func (c *ControlPlane) keysInUse(seen Observed) bool {
	nodesFollow := seen.Nodes != nil && len(seen.Nodes.Behind) == 0
	return seen.Settled && !c.Exemption.Awaited() && (nodesFollow || !c.waitsForNodes())
}

func (rotating) task(c *ControlPlane, seen Observed) Task {
	switch {
	case !c.keysInUse(seen):
		return Task{}
	case c.withdrawsNow():
		return Task{Kind: WithdrawCAs, Run: fmt.Sprint(c.Epoch)}
	case c.Stage == v1beta1.RotationReadingNewKey && pki.UsesKMS(c.Keyring):
		return Task{Kind: CheckKMS, Run: c.Keyring[len(c.Keyring)-1].Name}
	case c.Stage == v1beta1.RotationRewritingSecrets:
		return Task{Kind: RewriteSecrets, Run: c.Keyring[0].Name}
	case c.Stage == v1beta1.RotationReissuingTokens:
		return Task{Kind: ReissueTokens, Run: fmt.Sprint(c.TokenKeyChanges)}
	}
	return Task{}
}

func (op rotating) advance(c *ControlPlane, seen Observed) error {
	if c.Power.State == v1beta1.PowerAsleep && seen.Nodes != nil && len(seen.Nodes.Behind) > 0 {
		c.enterPower(v1beta1.PowerWaking) // local nodes run only while it is awake
	}
	hasTask := op.task(c, seen) != Task{}
	if !c.keysInUse(seen) || hasTask && !seen.Task.Done {
		return nil
	}
	if c.withdrawsNow() {
		c.Withdrawing = false
		return nil
	}
	switch c.Stage {
	case v1beta1.RotationTrustingNewCA:
		c.Stage = v1beta1.RotationReissuing
		return c.SwitchAuthorities()
	case v1beta1.RotationReissuing:
		c.DropAuthorities()
		c.Stage = v1beta1.RotationDroppingOldCA
		c.Withdrawing = true
	case v1beta1.RotationReadingNewKey:
		c.EncryptWith(c.NextKey)
		c.Stage = v1beta1.RotationRewritingSecrets
		c.NextKey = nil
	case v1beta1.RotationRewritingSecrets:
		c.DropEncryptionKeys()
		c.Stage = v1beta1.RotationDroppingOldKey
	case v1beta1.RotationReissuingTokens:
		c.DropTokenKeys()
		c.Stage = v1beta1.RotationDroppingOldTokenKey
	default:
		c.Stage = c.Interrupted
		c.Interrupted = ""
	}
	return nil
}

func (op rotating) report(c *ControlPlane, seen Observed) (report Report) {
	spec := &c.Wanted.Spec
	if !c.Rotating() {
		own := spec.ServiceAccountSigningKey
		if own != nil && isNew(spec.Hangar.Rotate.ServiceAccountKey, c.Rotated.ServiceAccountKey) {
			report.Unfulfilled = Note{v1beta1.ReasonRotating, "spec.hangar.rotate.serviceAccountKey: the tokens are signed" +
				" with a key of your own, and still work -> put a new key into the Secret " + own.Name}
		}
		if op.wanted(c) {
			report.Progress = Note{v1beta1.ReasonRotating, "the rotation waits for what is under way"}
		}
		return report
	}
	message := describeRotation(c.Stage)
	if nodes := seen.Nodes; nodes != nil && len(nodes.Behind) > 0 {
		message += fmt.Sprintf("; waiting for %d of the nodes, such as %s -> if a machine is gone for good, delete its Node",
			len(nodes.Behind), nodes.Behind[0])
	}
	report.Progress = Note{v1beta1.ReasonRotating, message}
	if seen.Task.Lasting {
		fix := "see whether an admission webhook is in the way"
		if c.Stage == v1beta1.RotationReadingNewKey {
			fix = "check the key and the role in spec.secretEncryption.kms, and see the log " + v1beta1.KMSPlugin
		}
		report.Blocked = Note{v1beta1.ReasonRotating,
			fmt.Sprintf("%s: %s -> nothing is lost, and Hangar keeps trying; %s", message, seen.Task.Error, fix)}
	}
	return report
}

func describeRotation(stage v1beta1.RotationStage) string {
	switch stage {
	case v1beta1.RotationTrustingNewCA:
		return "replacing the CAs, step 1 of 3: trusting both"
	case v1beta1.RotationReissuing:
		return "replacing the CAs, step 2 of 3: issuing every certificate anew"
	case v1beta1.RotationDroppingOldCA:
		return "replacing the CAs, step 3 of 3: dropping the old ones"
	case v1beta1.RotationReadingNewKey:
		return "replacing the encryption key, step 1 of 3: adding the new one"
	case v1beta1.RotationRewritingSecrets:
		return "replacing the encryption key, step 2 of 3: rewriting every Secret"
	case v1beta1.RotationDroppingOldKey:
		return "replacing the encryption key, step 3 of 3: dropping the old one"
	case v1beta1.RotationReissuingTokens:
		return "replacing the service-account key, step 1 of 2: giving the pods new tokens"
	case v1beta1.RotationDroppingOldTokenKey:
		return "replacing the service-account key, step 2 of 2: dropping the old one"
	}
	return "revoking credentials: ending their connections"
}
