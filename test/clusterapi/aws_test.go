package clusterapi

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// moto is the URL of an imitation of AWS.
type moto string

func startMoto(t *testing.T) moto {
	port := FreePort(t)
	lab.Start(t, nil, Program(t, "moto_server"), "--host=127.0.0.1", fmt.Sprint("--port=", port))
	awaitPort(t, port)
	return moto(fmt.Sprint("http://127.0.0.1:", port))
}

// An answer has the fields of any that the test looks at.
type answer struct {
	VPC       string   `xml:"vpc>vpcId"`
	Subnet    string   `xml:"subnet>subnetId"`
	Images    []string `xml:"imagesSet>item>imageId"`
	UserData  string   `xml:"userData>value"`
	Instances []struct {
		ID      string `xml:"instanceId"`
		Image   string `xml:"imageId"`
		Type    string `xml:"instanceType"`
		Subnet  string `xml:"subnetId"`
		Profile string `xml:"iamInstanceProfile>arn"`
		State   string `xml:"instanceState>name"`
	} `xml:"reservationSet>item>instancesSet>item"`
}

func (m moto) call(t *testing.T, service, query string) (a answer) {
	t.Helper()
	request := Must(http.NewRequestWithContext(t.Context(), http.MethodPost, string(m), strings.NewReader("Action="+query)))(t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request")
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	defer response.Body.Close()
	body := Must(io.ReadAll(response.Body))(t)
	if err := xml.Unmarshal(body, &a); err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v: %.500s", query, err, body)
	}
	return a
}

// createKey returns the ARN of a new key of KMS.
func (m moto) createKey(t *testing.T) string {
	request := Must(http.NewRequestWithContext(t.Context(), http.MethodPost, string(m), strings.NewReader("{}")))(t)
	request.Header.Set("X-Amz-Target", "TrentService.CreateKey")
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/kms/aws4_request")
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	defer response.Body.Close()
	var made struct{ KeyMetadata struct{ Arn string } }
	Check(t, json.NewDecoder(response.Body).Decode(&made))
	return made.KeyMetadata.Arn
}

// changeKMSKey names a key that does not exist, and then one that does.
func (s *side) changeKMSKey(t *testing.T, aws moto) {
	guest := Kubectl{Kubeconfig: WriteFile(t, "kubeconfig", s.OK(t, "create", "kubeconfig", "example"))}
	awaitKey := func(arn string) {
		Eventually(t, func() error {
			return says(t, s.Kubectl, "", "get", "hc", "-A", "-o=jsonpath={..hangar.keys.rotation}")
		})
		Eventually(t, func() error {
			// KMS v2 labels its metrics with a hash of the key's ID.
			want := fmt.Sprintf(`key_id_hash="sha256:%x"`, sha256.Sum256([]byte(arn)))
			guest.Run(t, "", "get", "secrets", "-A")
			if metrics := guest.Run(t, "", "get", "--raw=/metrics").Stdout; !strings.Contains(metrics, want) ||
				strings.Contains(metrics, `transformer_prefix="k8s:enc:aescbc`) {
				return fmt.Errorf("not all Secrets are under %s", arn)
			}
			return nil
		})
	}
	name := func(arn string) {
		s.Kubectl.OK(t, "patch", "hc/example", "-n=clusters", "--type=merge", "-p", "spec: {secretEncryption: {kms: {aws: {activeKey: {arn: '"+arn+"'}}}}}")
	}
	awaitKey(s.Kubectl.OK(t, "get", "hc", "-A", "-o=jsonpath={..activeKey.arn}"))
	guest.OK(t, "create", "secret", "generic", "kept", "--from-literal=a=b")

	name("arn:aws:kms:us-east-1:123456789012:key/00000000-0000-0000-0000-000000000000")
	s.AwaitCluster(t, "clusters", "example", v1beta1.Degraded, metav1.ConditionTrue, "cannot use the KMS")
	guest.OK(t, "annotate", "secret/kept", "still=writable")
	second := aws.createKey(t)
	name(second)
	awaitKey(second)
	Eventually(t, func() error { return says(t, guest, "Yg==", "get", "secret/kept", "-o=jsonpath={.data.a}") })
}

func TestHyperShiftsExampleOnAWS(t *testing.T) {
	if os.Getenv("HANGAR_TEST_AWS") == "" {
		t.Skip("`make test-aws` builds what this needs, and runs it")
	}
	aws := startMoto(t)
	// The example names no endpoint, so the plugin is pointed at moto from outside.
	plugin := fmt.Sprintf("#!/bin/sh\nAWS_ENDPOINT_URL_STS=%[1]s AWS_ENDPOINT_URL_KMS=%[1]s exec %[2]s \"$@\"\n", aws, Extra(t, v1beta1.KMSPlugin))
	bin := t.TempDir()
	Check(t, os.WriteFile(filepath.Join(bin, v1beta1.KMSPlugin), []byte(plugin), 0o755))
	s := newSide(t, bin)
	s.installClusterAPI(t)
	provider := Installed(t, "cluster-api-aws")
	s.define(t, filepath.Join(provider, "bases"), "v1beta1_v1beta2")
	s.startManager(t, provider, "manager",
		[]string{"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=" + string(aws)},
		"--feature-gates=EKS=false,MachinePool=false",
		fmt.Sprintf("--service-endpoints=us-east-1:ec2=%[1]s,elasticloadbalancing=%[1]s,sts=%[1]s,tagging=%[1]s", aws))

	vpc := aws.call(t, "ec2", "CreateVpc&CidrBlock=192.0.2.0/24").VPC
	subnet := aws.call(t, "ec2", "CreateSubnet&CidrBlock=192.0.2.0/25&AvailabilityZone=us-east-1a&VpcId="+vpc).Subnet
	ami := aws.call(t, "ec2", "DescribeImages").Images[0]
	aws.call(t, "iam", "CreateInstanceProfile&InstanceProfileName=workers")
	example := s.example(t, "aws-minimal.yaml", ami, "fakeVPCID", vpc, "fakeSubnetID", subnet, "fakeProfileName", "workers",
		"fakeName", "us-east-1a", "fakeInfraID", "example-1", "fakeBaseDomainPrefix", "example", "fakeBaseDomain", "example.com",
		"fakeIssuerURL", "https://issuer.invalid", "fakeProxyAddr", "http://127.0.0.1:1",
		"fakeKMSKeyARN", aws.createKey(t), "fakeKMSProviderRoleARN", "arn:aws:iam::123456789012:role/kms")
	s.Kubectl.Apply(t, example)

	const pool = "example-us-east-1a"
	lab.Configure(t, s.Kubectl, "clusters", pool, lab.Nowhere().PoolConfig())
	s.Kubectl.OK(t, "scale", "nodepool/"+pool, "-n=clusters", "--replicas=1")
	Eventually(t, func() error {
		return says(t, s.Kubectl, "running", "get", "awsmachines", "-A", "-o=jsonpath={.items[*].status.instanceState}")
	})
	instance := aws.call(t, "ec2", "DescribeInstances").Instances[0]
	Contains(t, fmt.Sprint(instance), ami, "m5.large", subnet, "instance-profile/workers")

	// moto boots nothing, so a lab machine takes the instance's user data.
	userData := aws.call(t, "ec2", "DescribeInstanceAttribute&Attribute=userData&InstanceId="+instance.ID).UserData
	boots++
	lab.Add(t, suite, boots).CloudInit(t, Must(base64.StdEncoding.DecodeString(userData))(t))
	Eventually(t, func() error {
		return says(t, s.Kubectl, "Running aws:///us-east-1a/"+instance.ID,
			"get", "machines.cluster.x-k8s.io", "-A", "-o=jsonpath={.items[*].status.phase} {.items[*].spec.providerID}")
	})

	s.changeKMSKey(t, aws)

	s.OK(t, "destroy", "cluster", "example")
	Check(t, says(t, s.Kubectl, "", "get", "clusters,awsclusters,awsmachines", "-A", "-o=name"))
	if left := aws.call(t, "ec2", "DescribeInstances").Instances; len(left) != 1 || left[0].State != "terminated" {
		t.Errorf("the instances are %+v", left)
	}
}
