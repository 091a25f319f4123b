package network

import (
	"cmp"
	"net/netip"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/model/mco"
)

func (f *forecast) editConfig(e model.Versions[configv1.Network]) {
	was, is := cmp.Or(e.Was, &configv1.Network{}).Spec, e.Is.Spec
	fields := e.ChangedFields(map[string]string{"networkType": "OVNKubernetes"})
	fields.Extract("externalIP", "serviceNodePortRange", "networkDiagnostics")
	ranges := fields.Extract("clusterNetwork", "serviceNetwork")
	f.MarkChangedUnknown(e.Edit, fields)
	services := slices.Contains(ranges, "serviceNetwork")
	switch {
	case len(ranges) == 0:
	case services && len(is.ServiceNetwork) == 0, slices.Contains(ranges, "clusterNetwork") &&
		len(is.ClusterNetwork) == 0:
		f.refuse(e.Edit, "it needs both clusterNetwork and serviceNetwork; keep them in the file")
	case services && len(was.ServiceNetwork) == 0, !services && len(was.ClusterNetwork) == 0:
		f.markUnreadUnknown(e.Edit, ranges)
	case services &&
		(len(was.ServiceNetwork) == len(is.ServiceNetwork) || was.ServiceNetwork[0] != is.ServiceNetwork[0]):
		f.refuse(e.Edit, "serviceNetwork can only gain or lose a second IP family")
	case services:
		f.restart(e.Edit, ranges)
		f.rewrite(e.Edit, mco.KindUnit, "kubelet.service", "the cluster's IP families change")
	case !widens(was.ClusterNetwork, is.ClusterNetwork):
		f.refuse(e.Edit, "the ranges of clusterNetwork can only be widened, with the same address and hostPrefix")
	default:
		f.restart(e.Edit, ranges)
		if f.mayHaveProxy() {
			f.rewrite(e.Edit, mco.KindFile, "/etc/mco/proxy.env",
				"behind a proxy, NO_PROXY holds the ranges of clusterNetwork")
		}
	}
}

func widens(was, is []configv1.ClusterNetworkEntry) bool {
	return len(was) == len(is) && !slices.ContainsFunc(was, func(old configv1.ClusterNetworkEntry) bool {
		return !slices.ContainsFunc(is, func(entry configv1.ClusterNetworkEntry) bool {
			narrow, _ := netip.ParsePrefix(old.CIDR)
			wide, err := netip.ParsePrefix(entry.CIDR)
			return err == nil && wide.Addr() == narrow.Addr() && wide.Bits() <= narrow.Bits() &&
				entry.HostPrefix == old.HostPrefix
		})
	})
}

func (f *forecast) mayHaveProxy() bool {
	return f.Assumed || f.Before.Refused("Proxy") ||
		slices.ContainsFunc(f.Before.Generators, func(obj unstructured.Unstructured) bool {
			proxy, err := model.Decode[configv1.Proxy](&obj)
			return obj.GetKind() == "Proxy" && (err != nil || proxy.Spec.HTTPProxy+proxy.Spec.HTTPSProxy != "")
		})
}
