package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// harmlessGroups are the API groups whose kinds reboot, cordon, drain and replace no node, and leave its network
// alone. "*.x" is x with its subgroups. docs/reference/plans.md sums both tables up for users.
var harmlessGroups = strings.Fields(`
	apps autoscaling autoscaling.k8s.io batch coordination.k8s.io discovery.k8s.io flowcontrol.apiserver.k8s.io
	gateway.networking.k8s.io node.k8s.io policy policy.networking.k8s.io rbac.authorization.k8s.io scheduling.k8s.io
	*.snapshot.storage.k8s.io k8s.cni.cncf.io

	apps.openshift.io authorization.openshift.io build.openshift.io console.openshift.io helm.openshift.io
	image.openshift.io imageregistry.operator.openshift.io oauth.openshift.io project.openshift.io quota.openshift.io
	route.openshift.io samples.operator.openshift.io security.openshift.io user.openshift.io

	monitoring.coreos.com monitoring.openshift.io monitoring.rhobs logging.openshift.io observability.openshift.io
	*.grafana.com grafana.integreatly.org integreatly.org opentelemetry.io jaegertracing.io perses.dev *.k8s.elastic.co
	costmanagement-metrics-cfg.openshift.io koku-metrics-cfg.openshift.io ols.openshift.io
	observability.open-cluster-management.io search.open-cluster-management.io

	cert-manager.io acme.cert-manager.io *.external-secrets.io secrets-store.csi.x-k8s.io secrets.hashicorp.com
	vault.banzaicloud.com *.keycloak.org platform.stackrox.io rhtas.redhat.com
	constraints.gatekeeper.sh templates.gatekeeper.sh config.gatekeeper.sh operator.gatekeeper.sh

	ocs.openshift.io odf.openshift.io noobaa.io objectbucket.io lvm.topolvm.io local.storage.openshift.io
	oadp.openshift.io velero.io snapscheduler.backube volsync.backube cdi.kubevirt.io instancetype.kubevirt.io

	*.tekton.dev shipwright.io *.knative.dev operator.serverless.openshift.io *.keda.sh kueue.x-k8s.io
	kueue.openshift.io jobset.x-k8s.io leaderworkerset.x-k8s.io *.opendatahub.io *.kubeflow.org serving.kserve.io ray.io
	*.istio.io maistra.io sailoperator.io kiali.io *.kuadrant.io
	*.strimzi.io broker.amq.io camel.apache.org registry.apicur.io postgres-operator.crunchydata.com postgresql.cnpg.io
	solr.apache.org zookeeper.pravega.io minio.min.io quay.redhat.com repo-manager.pulpproject.org
	org.eclipse.che *.devfile.io rhdh.redhat.com backstage.io automationcontroller.ansible.com automationhub.ansible.com
	s3.services.k8s.aws

	source.toolkit.fluxcd.io notification.toolkit.fluxcd.io image.toolkit.fluxcd.io
`)

// harmlessKinds holds the harmless kinds of groups that also have other kinds. Carriers, such as an Application, are
// left out: a carrier that gets this far has not been expanded, so what it delivers is not known.
var harmlessKinds = map[string]string{
	"": "ConfigMap Endpoints LimitRange Namespace PersistentVolume PersistentVolumeClaim Pod ReplicationController " +
		"ResourceQuota Secret Service ServiceAccount",
	"admissionregistration.k8s.io": "MutatingWebhookConfiguration ValidatingAdmissionPolicy " +
		"ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
	"apiextensions.k8s.io": "CustomResourceDefinition",
	"extensions":           "DaemonSet Deployment Ingress NetworkPolicy",
	"networking.k8s.io":    "Ingress IngressClass NetworkPolicy",
	"storage.k8s.io":       "CSIDriver StorageClass VolumeAttributesClass",

	"config.openshift.io": "Build Console Ingress OAuth OperatorHub Project",
	"operator.openshift.io": "CertManager Console DNS ExternalSecretsConfig ExternalSecretsManager IngressController " +
		"JobSetOperator LeaderWorkerSetOperator SpiffeCSIDriver SpireAgent SpireOIDCDiscoveryProvider SpireServer " +
		"ZeroTrustWorkloadIdentityManager",
	"compliance.openshift.io":   "ComplianceCheckResult ComplianceScan CustomRule Profile Rule Variable",
	"nodetopology.openshift.io": "NUMAResourcesScheduler",
	"template.openshift.io":     "Template",
	"operators.coreos.com":      "CatalogSource Operator OperatorGroup Subscription",
	"olm.operatorframework.io":  "ClusterCatalog ClusterExtension",

	"k8s.ovn.org":               "ClusterUserDefinedNetwork EgressFirewall EgressQoS NetworkQoS UserDefinedNetwork",
	"network.openshift.io":      "EgressNetworkPolicy",
	"metallb.io":                "AddressPool Community IPAddressPool L2Advertisement MetalLB",
	"sriovnetwork.openshift.io": "SriovIBNetwork SriovNetwork",
	"nfd.openshift.io":          "NodeFeatureDiscovery NodeFeatureRule",
	"kubevirt.io":               "VirtualMachine VirtualMachineInstance",

	"bitnami.com":         "SealedSecret",
	"kyverno.io":          "ClusterPolicy Policy PolicyException",
	"redhatcop.redhat.io": "GroupSync Patch",

	"argoproj.io": "AnalysisTemplate AppProject ArgoCD ClusterAnalysisTemplate NotificationsConfiguration Rollout " +
		"RolloutManager",
	"agent-install.openshift.io":          "AgentServiceConfig",
	"agent.open-cluster-management.io":    "KlusterletAddonConfig",
	"apps.open-cluster-management.io":     "Channel GitOpsCluster PlacementRule",
	"cluster.open-cluster-management.io":  "BackupSchedule ManagedClusterSet ManagedClusterSetBinding Placement",
	"operator.open-cluster-management.io": "MultiClusterHub",
	"policy.open-cluster-management.io":   "PlacementBinding PolicySet",
	"multicluster.openshift.io":           "MultiClusterEngine",
}

// listedHarmless reports whether the tables name a kind. Some of its objects may be exceptions.
func listedHarmless(kind schema.GroupKind) bool {
	return slices.ContainsFunc(harmlessGroups, func(pattern string) bool {
		parent, wide := strings.CutPrefix(pattern, "*.")
		return kind.Group == parent || wide && strings.HasSuffix(kind.Group, pattern[1:])
	}) || slices.Contains(strings.Fields(harmlessKinds[kind.Group]), kind.Kind)
}
