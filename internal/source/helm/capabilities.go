package helm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// kubeVersion is the Kubernetes version of OpenShift 4.21.
const kubeVersion = "v1.34.0"

// builtInAPIs are the API versions that OpenShift serves without additional operators.
var builtInAPIs = strings.Fields(`
	v1 admissionregistration.k8s.io/v1 apiextensions.k8s.io/v1 apiregistration.k8s.io/v1 apps/v1
	authentication.k8s.io/v1 authorization.k8s.io/v1 autoscaling/v1 autoscaling/v2 batch/v1 certificates.k8s.io/v1
	coordination.k8s.io/v1 discovery.k8s.io/v1 events.k8s.io/v1 flowcontrol.apiserver.k8s.io/v1 metrics.k8s.io/v1beta1
	networking.k8s.io/v1 node.k8s.io/v1 policy/v1 rbac.authorization.k8s.io/v1 resource.k8s.io/v1 scheduling.k8s.io/v1
	snapshot.storage.k8s.io/v1 storage.k8s.io/v1 gateway.networking.k8s.io/v1 gateway.networking.k8s.io/v1beta1
	apps.openshift.io/v1 authorization.openshift.io/v1 autoscaling.openshift.io/v1 autoscaling.openshift.io/v1beta1
	build.openshift.io/v1 cloudcredential.openshift.io/v1 config.openshift.io/v1 console.openshift.io/v1
	image.openshift.io/v1 imageregistry.operator.openshift.io/v1 machine.openshift.io/v1 machine.openshift.io/v1beta1
	machineconfiguration.openshift.io/v1 oauth.openshift.io/v1 operator.openshift.io/v1 operator.openshift.io/v1alpha1
	performance.openshift.io/v2 project.openshift.io/v1 quota.openshift.io/v1 route.openshift.io/v1
	security.openshift.io/v1 template.openshift.io/v1 tuned.openshift.io/v1 user.openshift.io/v1 k8s.cni.cncf.io/v1
	k8s.ovn.org/v1 monitoring.coreos.com/v1 monitoring.coreos.com/v1alpha1 monitoring.coreos.com/v1beta1
	operators.coreos.com/v1 operators.coreos.com/v1alpha1 operators.coreos.com/v2`)

func capabilities(release Release) (*common.Capabilities, error) {
	version, err := common.ParseKubeVersion(cmp.Or(release.KubeVersion, kubeVersion))
	if err != nil {
		return nil, fmt.Errorf("the kubeVersion given for the chart is no version: %w", err)
	}
	all := common.DefaultCapabilities.Copy()
	all.KubeVersion, all.APIVersions = *version, slices.Concat(builtInAPIs, release.APIVersions)
	return all, nil
}

// api rewrites the argument of .Capabilities.APIVersions.Has so that Helm returns the intended answer. It is unknown
// whether the cluster has an add-on operator's API, so that answer differs between the variants of a run.
func (r *run) api(name string) string {
	const served = "v1"
	group, _, _ := strings.Cut(name, "/")
	inGroup := func(api string) bool { return strings.HasPrefix(api, group+"/") }
	switch {
	case slices.Contains(builtInAPIs, name[:max(strings.LastIndex(name, "/"), 0)]):
		// The name ends in a kind. Only Kubernetes' own kinds are known; any other is assumed to exist.
		apiVersion, kind := path.Split(name)
		gvk := schema.FromAPIVersionAndKind(path.Clean(apiVersion), kind)
		if scheme.Scheme.IsVersionRegistered(gvk.GroupVersion()) && !scheme.Scheme.Recognizes(gvk) {
			return name
		}
		return served
	case len(r.release.APIVersions) > 0, !strings.Contains(group, "."), slices.ContainsFunc(builtInAPIs, inGroup):
		return name
	}
	r.askedAPI = r.template
	if r.markNondeterministic("whether the cluster has the API " + group); r.variant > 0 {
		return served
	}
	return name
}
