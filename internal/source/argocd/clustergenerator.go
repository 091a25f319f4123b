package argocd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/daytwo-dev/daytwo/internal/object"
)

const noSecretsReason = "its clusters have no Secrets in the files; add those to the paths, " +
	"with their labels and without credentials"

type clusterGenerator struct {
	common
	Selector selector `json:"selector"`
	FlatList bool     `json:"flatList"`
}

func (g *clusterGenerator) produce(_ context.Context, x *expansion, inherited params) ([]params, error) {
	wanted, err := interpolate(&x.templater, g.Selector, inherited)
	if err = cmp.Or(err, wanted.check()); err != nil {
		return nil, fmt.Errorf("clusters: %w", err)
	}
	var sets []params
	hasLocal, hasRemote, namesLocal := false, false, false
	for _, known := range x.clusters() {
		isLocal := normalizeServer(known.server) == inClusterServer
		hasRemote = hasRemote || !isLocal
		if wanted.mayMatch(func(key string) (value string, found bool) { value, found = known.labels[key]; return }) {
			sets = append(sets, params{values: x.forTemplateSyntax(known.params())})
			hasLocal = hasLocal || isLocal
			namesLocal = namesLocal || isLocal && wanted.selectsLocalCluster(known)
		}
	}
	if len(wanted.requirements()) == 0 && !hasLocal {
		local := params{values: x.forTemplateSyntax(cluster{name: inClusterName, server: inClusterServer}.params())}
		if delete(local.values, "metadata"); !hasRemote {
			// A Secret that is not in the files may give it labels, and another name.
			local.whyGuessed = noSecretsReason
		}
		sets = append(sets, local)
	}
	// Argo CD's own cluster needs no credentials, so its Secret is often the only one in Git.
	if len(sets) == 0 || !hasRemote && !namesLocal {
		sets = append(sets, x.standInFor(&standIn{selector: wanted}))
	}
	switch {
	case !g.FlatList:
		return sets, nil
	case sets[len(sets)-1].standIn != nil:
		return unknownSets(noSecretsReason, wanted, g.Values), nil
	}
	var list []map[string]any
	for _, set := range sets {
		if set, err = x.withValues(set, g.Values, inherited); err != nil {
			return nil, err
		}
		list = append(list, set.values)
	}
	return []params{{values: map[string]any{"clusters": list}}}, nil
}

// selectsLocalCluster reports whether a selector asks for Argo CD's own cluster by its name, or by ACM's label for a
// hub.
func (s selector) selectsLocalCluster(local cluster) bool {
	return slices.ContainsFunc(s.requirements(), func(r metav1.LabelSelectorRequirement) bool {
		return r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 1 &&
			(r.Values[0] == local.name || r.Key == "local-cluster" && r.Values[0] == "true")
	})
}

// shared omits the values for a flat list, because produce adds them to each cluster instead.
func (g *clusterGenerator) shared() common {
	if g.FlatList {
		return common{Template: g.Template}
	}
	return g.common
}

func (c cluster) params() map[string]any {
	metadata := map[string]any{}
	if len(c.labels) > 0 {
		metadata["labels"] = c.labels
	}
	if len(c.annotations) > 0 {
		metadata["annotations"] = c.annotations
	}
	return map[string]any{
		"name": c.name, "nameNormalized": normalize(c.name), "server": c.server, "project": c.project,
		"metadata": metadata,
	}
}

// decisionGenerator takes its clusters from the status of another object, such as ACM's PlacementDecision.
type decisionGenerator struct {
	common
	decisionQuery
}

type decisionQuery struct {
	Name          string   `json:"name"`
	LabelSelector selector `json:"labelSelector"`
}

func (g *decisionGenerator) produce(_ context.Context, x *expansion, inherited params) ([]params, error) {
	q, err := interpolate(&x.templater, g.decisionQuery, inherited)
	if err != nil {
		return nil, fmt.Errorf("clusterDecisionResource: %w", err)
	}
	placement := q.LabelSelector.MatchLabels["cluster.open-cluster-management.io/placement"]
	set := x.standInFor(&standIn{
		decision: cmp.Or(q.Name, placement, strings.Join(selectorTerms(q.LabelSelector), ", "), "a decision"),
	})
	set.values["clusterName"] = set.values["name"]
	set.whyGuessed = "its clusters are chosen on the hub; plan the output of argocd appset generate"
	return []params{set}, nil
}

// standIn is a synthetic cluster that represents all that a selector or decision picks, if the files do not list them.
type standIn struct {
	selector selector
	decision string
	// picked is a digest of the selector, the decision and the related Placements.
	picked string
	// labels maps placeholders to the keys of the labels that templates have read.
	labels map[string]string
}

func (x *expansion) standInFor(s *standIn) params {
	s.labels, s.picked = map[string]string{}, object.Digest(s.title(nil), x.placements(s.decision))
	c := cluster{
		name: s.placeholder("name"), server: s.placeholder("server"), project: s.placeholder("annotation"),
		labels: map[string]string{},
	}
	for _, each := range s.selector.requirements() {
		if each.Operator == metav1.LabelSelectorOpIn && len(each.Values) == 1 {
			c.labels[each.Key] = each.Values[0]
		}
	}
	return params{values: x.forTemplateSyntax(c.params()), standIn: s, whyGuessed: noSecretsReason}
}

var (
	placementKind     = schema.GroupKind{Group: "cluster.open-cluster-management.io", Kind: "Placement"}
	gitOpsClusterKind = schema.GroupKind{Group: "apps.open-cluster-management.io", Kind: "GitOpsCluster"}
)

// placements returns the digests of ACM's Placements that make a decision, or that register clusters with Argo CD.
func (x *expansion) placements(decision string) []string {
	names := []string{decision}
	for _, registrar := range x.env.Find(gitOpsClusterKind) {
		name := object.StringAt(registrar.Object, "spec", "placementRef", "name")
		names = append(names, name)
	}
	var digests []string
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		for _, placement := range x.env.FindBy(placementKind, name, "metadata", "name") {
			if own, other := x.set.GetNamespace(), placement.GetNamespace(); name != decision || own == other ||
				own == "" || other == "" {
				digests = append(digests, object.Digest(placement.Object["spec"]))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(digests)))
}

func (s *standIn) placeholder(kind string, key ...string) string {
	return placeholder(kind, s.title(nil), key)
}

// metadata returns the placeholder for a label or an annotation, by its dotted key, or "".
func (s *standIn) metadata(dotted string) string {
	if s == nil {
		return ""
	}
	if key, ok := strings.CutPrefix(dotted, "metadata.labels."); ok {
		s.labels[s.placeholder("label", key)] = key
		return s.placeholder("label", key)
	}
	if key, ok := strings.CutPrefix(dotted, "metadata.annotations."); ok {
		return s.placeholder("annotation", key)
	}
	return ""
}

// boundLabels returns the labels to which a binding assigns values.
func (s *standIn) boundLabels(bound binding) map[string]string {
	labels := map[string]string{}
	for each, value := range bound {
		if key, ok := s.labels[each]; ok {
			labels[key] = value
		}
	}
	return labels
}

// allows reports whether the stand-in can represent a cluster with the bound values. It never represents a cluster that
// has a Secret in the files, as that one gets its own parameter set.
func (s *standIn) allows(bound binding, known func() []cluster) bool {
	labels, name := s.boundLabels(bound), bound[s.placeholder("name")]
	if name != "" && s.decision == "" && slices.ContainsFunc(known(), func(c cluster) bool { return c.name == name }) {
		return false
	}
	return s.selector.mayMatch(func(key string) (string, bool) {
		return cmp.Or(labels[key], s.placeholder("label", key)), true
	})
}

// title is what a plan calls the cluster.
func (s *standIn) title(bound binding) string {
	labels, narrowed := s.boundLabels(bound), s.selector
	narrowed.MatchExpressions = slices.DeleteFunc(slices.Clone(narrowed.MatchExpressions),
		func(r metav1.LabelSelectorRequirement) bool {
			return labels[r.Key] != ""
		})
	maps.Copy(labels, s.selector.MatchLabels)
	narrowed.MatchLabels = labels
	title := "clusters"
	if s.decision != "" {
		title += " of " + s.decision
	}
	if with := selectorTerms(narrowed); len(with) > 0 {
		return title + " with " + strings.Join(with, ", ")
	} else if s.decision == "" {
		return "other clusters"
	}
	return title
}

// selectorTerms formats a selector's requirements, except for the secret-type label that every cluster has.
func selectorTerms(s selector) []string {
	var all []string
	for _, each := range s.requirements() {
		if each.Key != SecretTypeLabel {
			values := strings.Join(each.Values, "|")
			all = append(all, map[metav1.LabelSelectorOperator]string{
				metav1.LabelSelectorOpIn:     each.Key + "=" + values,
				metav1.LabelSelectorOpNotIn:  each.Key + "!=" + values,
				metav1.LabelSelectorOpExists: each.Key, metav1.LabelSelectorOpDoesNotExist: "!" + each.Key,
			}[each.Operator])
		}
	}
	slices.Sort(all)
	return all
}
