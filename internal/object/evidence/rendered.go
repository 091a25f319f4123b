package evidence

import (
	"cmp"
	"strings"

	mcfgv1 "github.com/openshift/api/machineconfiguration/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// PoolOf returns the pool that a config was rendered for, if it is a rendered one. Its name is rendered-POOL-DIGEST.
func PoolOf(config *mcfgv1.MachineConfig) (pool string, rendered bool) {
	name, rendered := strings.CutPrefix(config.Name, "rendered-")
	if !rendered || config.Labels["machineconfiguration.openshift.io/role"] != "" {
		return "", false
	}
	return name[:max(strings.LastIndex(name, "-"), 0)], true
}

// CompareAge orders rendered configs, oldest first. Creation times are whole seconds, so resourceVersions break a tie.
func CompareAge(a, b *mcfgv1.MachineConfig) int {
	// Configs without a resourceVersion compare as equal here.
	byVersion, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byVersion, cmp.Compare(a.Name, b.Name))
}
