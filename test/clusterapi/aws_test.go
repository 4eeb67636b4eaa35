package clusterapi

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// moto is the URL of an imitation of AWS.
type moto string

func startMoto(t *testing.T) moto {
	port := FreePort(t)
	start(t, nil, Program(t, "moto_server"), "--host=127.0.0.1", fmt.Sprint("--port=", port))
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

func TestHyperShiftsExampleOnAWS(t *testing.T) {
	if os.Getenv("HANGAR_TEST_AWS") == "" {
		t.Skip("`make test-aws` builds what this needs, and runs it")
	}
	s := newSide(t)
	aws := startMoto(t)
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
		"fakeIssuerURL", "https://issuer.invalid", "fakeProxyAddr", "http://127.0.0.1:1")
	// The example also asks for encryption by AWS's KMS, which Hangar lacks.
	s.Run(t, "check", "--offline", "-f", WriteFile(t, "example.yaml", example)).Fails(t, "spec.secretEncryption.type")
	s.Kubectl.Apply(t, regexp.MustCompile(`(?s)  secretEncryption:.*type: kms\n`).ReplaceAllString(example, ""))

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

	s.OK(t, "destroy", "cluster", "example")
	Check(t, says(t, s.Kubectl, "", "get", "clusters,awsclusters,awsmachines", "-A", "-o=name"))
	if left := aws.call(t, "ec2", "DescribeInstances").Instances; len(left) != 1 || left[0].State != "terminated" {
		t.Errorf("the instances are %+v", left)
	}
}
