package kustomize

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// anyGroup stands for a group that is not known, as "" is the core group.
const anyGroup = "*"

// selector picks objects by identity. It ignores labels and versions, and so errs towards a match.
type selector struct {
	group, kind, namespace, name pattern
	// unique is set if kustomize demands exactly one match.
	unique bool
	// groupHint is the group that the patch gives its target, if that names none.
	groupHint string
}

// everything selects all objects.
var everything = selector{}

// pattern matches a list of words or a regular expression. If it has neither, it matches anything.
type pattern struct {
	words      []string
	expression *regexp.Regexp
}

var plainWords = regexp.MustCompile(`^\(?[\w.:-]+(\|[\w.:-]+)*\)?$`)

func patternOf(text string) pattern {
	if text == "" {
		return pattern{}
	}
	if plainWords.MatchString(text) {
		return pattern{words: strings.Split(strings.Trim(text, "()"), "|")}
	}
	// kustomize reports one that does not compile.
	expression, _ := regexp.Compile("^(?:" + text + ")$")
	return pattern{expression: expression}
}

func oneOf(words ...string) pattern { return pattern{words: words} }

func (p pattern) matches(text string) bool {
	return p.words == nil && (p.expression == nil || p.expression.MatchString(text)) || slices.Contains(p.words, text)
}

// word returns the only text that matches, or "".
func (p pattern) word() string {
	if len(p.words) != 1 {
		return ""
	}
	return p.words[0]
}

func selectorOf(s *types.Selector) selector {
	if s == nil {
		return everything
	}
	return selector{
		group: patternOf(s.Group), kind: patternOf(s.Kind), namespace: patternOf(s.Namespace), name: patternOf(s.Name),
	}
}

// exactly selects as a patch without a target does.
func exactly(id object.ID) selector {
	return selector{
		group: oneOf(id.Group), kind: oneOf(id.Kind), namespace: oneOf(cmp.Or(id.Namespace, "default")),
		name: oneOf(id.Name), unique: true,
	}
}

// matches reports whether an object's current or any earlier identity is selected. Unknown fields match anything.
func (s selector) matches(it *item) bool {
	if id := it.id(); id.Kind != "" && !s.kind.matches(id.Kind) || id.Group != anyGroup && !s.group.matches(id.Group) {
		return false
	}
	return slices.ContainsFunc(it.ids, func(id object.ID) bool {
		return (id.Name == "" || s.name.matches(id.Name)) &&
			(clusterScoped(id) || id.Namespace == "" && it.part != nil ||
				s.namespace.matches(cmp.Or(id.Namespace, "default")))
	})
}

// isOnlyMatch reports whether a matching item rules out other matches, as identities are unique within a build. That
// includes an object in an openshift-* namespace, as one of the same name elsewhere would have no effect.
func (s selector) isOnlyMatch(it *item) bool {
	id := it.id()
	if id.Name == "" || it.part != nil && it.part.OnlyAlters {
		return false
	}
	return s.unique || s.kind.word() != "" && s.name.word() != "" &&
		(clusterScoped(id) || s.namespace.word() != "" || strings.HasPrefix(id.Namespace, "openshift-"))
}

// targets returns the IDs that the selector can match, or nil if it can match any kind.
func (s selector) targets() []object.ID {
	var ids []object.ID
	for _, kind := range s.kind.words {
		id := object.ID{Group: anyGroup, Kind: kind, Namespace: s.namespace.word(), Name: s.name.word()}
		if group, known := groupOfKind[kind]; len(s.group.words) == 1 {
			id.Group = s.group.word()
		} else if s.groupHint != "" || known {
			id.Group = cmp.Or(s.groupHint, group)
		}
		if s.unique && id.Namespace == "default" {
			id.Namespace = ""
		}
		ids = append(ids, id)
	}
	return ids
}

func clusterScoped(id object.ID) bool {
	return object.ClusterScoped(schema.GroupKind{Group: id.Group, Kind: id.Kind})
}

// workloads are the kinds whose images kustomize sets, and scalable those whose replicas it does.
var (
	scalable  = []string{"Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"}
	workloads = append([]string{"CronJob", "DaemonSet", "Job", "Pod"}, scalable...)
)

// groupOfKind holds the kinds that targets commonly name without a group.
var groupOfKind = func() map[string]string {
	groups := map[string]string{}
	for group, kinds := range map[string]string{
		"": "ConfigMap LimitRange Namespace PersistentVolume PersistentVolumeClaim Pod ReplicationController " +
			"ResourceQuota Secret Service ServiceAccount",
		"admissionregistration.k8s.io": "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
		"apiextensions.k8s.io":         "CustomResourceDefinition",
		"apps":                         "DaemonSet Deployment ReplicaSet StatefulSet",
		"apps.openshift.io":            "DeploymentConfig",
		"autoscaling":                  "HorizontalPodAutoscaler",
		"batch":                        "CronJob Job",
		"build.openshift.io":           "BuildConfig",
		"cert-manager.io":              "Certificate ClusterIssuer Issuer",
		"external-secrets.io":          "ClusterSecretStore ExternalSecret SecretStore",
		"image.openshift.io":           "ImageStream",
		"monitoring.coreos.com":        "PodMonitor PrometheusRule ServiceMonitor",
		"networking.k8s.io":            "NetworkPolicy",
		"operators.coreos.com":         "CatalogSource OperatorGroup Subscription",
		"policy":                       "PodDisruptionBudget",
		"rbac.authorization.k8s.io":    "ClusterRole ClusterRoleBinding Role RoleBinding",
		"route.openshift.io":           "Route",
		"storage.k8s.io":               "StorageClass",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			groups[kind] = group
		}
	}
	return groups
}()
