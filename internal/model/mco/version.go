package mco

import (
	"errors"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// Version is an OpenShift minor release, such as 4.21.
type Version struct{ Major, Minor int }

// The range of releases that the model covers.
var (
	Oldest = Version{4, 14}
	Newest = Version{5, 0}

	lastOfFour = Version{4, 22}
)

// ParseVersion reads "4.21", "4.21.3" or "4.21.0-rc.1".
func ParseVersion(s string) (Version, error) {
	v, err := version.ParseGeneric(s)
	if err != nil {
		return Version{}, fmt.Errorf("%q is not an OpenShift version; write it like %s", s, lastOfFour)
	}
	return Version{int(v.Major()), int(v.Minor())}, nil
}

// RunningVersion returns the release whose rules a cluster's nodes follow. During
// an upgrade that is the last completed one, as the MCO is the last part to upgrade.
func RunningVersion(cluster *configv1.ClusterVersion) (Version, error) {
	if cluster == nil {
		return Version{}, errors.New("the cluster has no ClusterVersion")
	}
	for _, update := range cluster.Status.History {
		if update.State == configv1.CompletedUpdate {
			return ParseVersion(update.Version)
		}
	}
	return ParseVersion(cluster.Status.Desired.Version)
}

// String returns the version as "4.21".
func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// AtLeast reports whether v is the given release or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// Nearest returns the modelled release most like v, and whether that is v itself.
func (v Version) Nearest() (nearest Version, exact bool) {
	switch {
	case !v.AtLeast(Oldest.Major, Oldest.Minor):
		nearest = Oldest
	case v.AtLeast(lastOfFour.Major, lastOfFour.Minor+1): // 4.23 is built from the same source as 5.0.
		nearest = Newest
	default:
		nearest = v
	}
	return nearest, nearest == v
}

// HasPolicies reports whether nodes follow the node disruption policy.
func (v Version) HasPolicies() bool { return v.AtLeast(4, 17) }

// ChecksAtRender reports whether an unreconcilable change is refused before any node sees it. In older releases the
// pool accepts it and the first node fails.
func (v Version) ChecksAtRender() bool { return v.AtLeast(4, 16) }

// KubeletFollowsAPIServer reports whether the APIServer's TLS profile goes into the stock kubelet configs.
func (v Version) KubeletFollowsAPIServer() bool { return v.AtLeast(4, 17) }

// HasDrainOverride reports whether the release honours DrainOverrideConfigMap.
func (v Version) HasDrainOverride() bool { return !v.AtLeast(4, 20) }

// IgnitionVersion is the newest Ignition spec that the release reads, and the one it renders.
func (v Version) IgnitionVersion() string {
	if v.AtLeast(4, 19) {
		return "3.5.0"
	}
	return "3.4.0"
}

// Extensions lists the OS extensions that the release can install.
func (v Version) Extensions() []string {
	names := []string{"ipsec", "kerberos", "kernel-devel", "sandboxed-containers", "usbguard"}
	if v.AtLeast(4, 18) {
		names = append(names, "sysstat")
	}
	if v.AtLeast(4, 19) {
		names = append(names, "two-node-ha")
	}
	if !v.AtLeast(4, 22) {
		names = append(names, "wasm")
	}
	return names
}

func (v Version) mergesWorkerFirst() bool     { return v.AtLeast(4, 15) }
func (v Version) has64kPages() bool           { return v.AtLeast(4, 15) }
func (v Version) admitsAnyPool() bool         { return !v.AtLeast(4, 18) }
func (v Version) inheritsCompression() bool   { return !v.AtLeast(4, 20) }
func (v Version) hasStorageOverrides() bool   { return v.AtLeast(4, 20) }
func (v Version) takesGeneratedImages() bool  { return !v.AtLeast(4, 21) }
func (v Version) checksSize() bool            { return v.AtLeast(4, 22) }
func (v Version) inheritsStream() bool        { return v.AtLeast(4, 22) }
func (v Version) clearsSpecialModeBits() bool { return !v.AtLeast(5, 0) }
func (v Version) refusesRuncOnRHEL10() bool   { return v.AtLeast(5, 0) }
