package machineapi

import (
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The lengths of a token name. The upper limit is that of a label value.
const (
	minTokenLength = 4
	maxTokenLength = 63
)

var (
	printable = regexp.MustCompile(`^[!#-\[\]-~]+$`)
	// placeholderSyntax matches what the names of cloud resources do not have: a run of capitals, or template syntax.
	placeholderSyntax = regexp.MustCompile(`[A-Z]{3}|__|[$%@{}<>#]`)
	// placeholderWords matches lower-case names that cannot be meant literally.
	placeholderWords = regexp.MustCompile(
		`(?i)(infra(structure)?|cluster)[-_.]?(name|id)|token.|.token|placeholder|replace[-_.]?me`)
)

// ordinaryText holds strings that match those two patterns, but occur in MachineSets as ordinary names and values.
var ordinaryText = []string{
	BootImageToken, TokenNameAnnotation,
	"AWSMachineProviderConfig", "GCPMachineProviderSpec", "IBMCloudMachineProviderSpec", "PowerVSMachineProviderConfig",
	"numCPUs", "providerID", "serviceInstanceID", "openshiftClusterID", "securityEncryptionType", "VMGuestStateOnly",
	"UltraSSD_LRS", "StandardSSD_LRS", "StandardSSD_ZRS", "Premium_LRS", "PremiumV2_LRS", "Premium_ZRS", "Standard_LRS",
	"ultraSSDCapability", "publicIPLoadBalancer", "canIPForward", "AMDEncryptedVirtualizationNestedPaging",
	"PERSISTENT", "SCRATCH", "MIGRATE", "TERMINATE", "STANDARD", "SPOT", "UEFI", "SCSI", "NVME", "VLAN",
	"RHCOS", "RHEL",
}

const tokenRemedy = "set the annotation " + TokenNameAnnotation +
	" to a word in capitals, such as CLUSTERNAME, or remove it to use " + DefaultToken

// tokenOf returns the text that stands for the infrastructure name in an object,
// or the reason why replacing it would corrupt the object.
func tokenOf(object metav1.Object, infraName string) (token, fault string) {
	token, named := object.GetAnnotations()[TokenNameAnnotation]
	if !named {
		return DefaultToken, ""
	}
	if reason := tokenFault(token, infraName); reason != "" {
		return "", fmt.Sprintf("the token name %.80q %s", token, reason)
	}
	return token, ""
}

func tokenFault(token, infraName string) string {
	switch {
	case token == "":
		return "is empty, so it would match everywhere"
	case len(token) > maxTokenLength:
		return fmt.Sprintf("is longer than %d characters", maxTokenLength)
	case !printable.MatchString(token):
		return "has a space, a quote, a backslash or a character outside ASCII"
	case len(token) < minTokenLength:
		return fmt.Sprintf("is shorter than %d characters, so it would match ordinary text", minTokenLength)
	case strings.Contains(infraName, token):
		return "is part of the cluster's own name, so it would match ordinary text"
	case !placeholderSyntax.MatchString(token) && !placeholderWords.MatchString(token):
		return "would match ordinary text"
	}
	for _, text := range ordinaryText {
		if strings.Contains(text, token) {
			return "would match ordinary text such as " + text
		}
	}
	return ""
}
