// Package hosted models HyperShift. The affected nodes belong to hosted clusters, so they are described and never
// named.
package hosted

import (
	"slices"

	"github.com/daytwo-dev/daytwo/internal/model"
	"github.com/daytwo-dev/daytwo/internal/object/cluster"
)

// Model handles HostedClusters and NodePools, and the ConfigMaps that they name.
type Model struct{}

const (
	version          = "hypershift.openshift.io/v1beta1"
	annotationPrefix = "hypershift.openshift.io/"
)

var (
	clusters = cluster.Kind{GVK: cluster.GVK(version, "HostedCluster"), Resource: "hostedclusters", Namespaced: true}
	pools    = cluster.Kind{
		GVK: cluster.GVK(version, "NodePool"), Resource: "nodepools", Namespaced: true, Status: []string{"replicas"},
	}

	// The fields of a HostedCluster that are in every node's config, and those that affect only the control plane.
	inEveryPool = model.ParseFields(
		`pullSecret sshKey additionalTrustBundle imageContentSources configuration.proxy configuration.image
		configuration.apiServer.tlsSecurityProfile`)
	controlPlaneFields = slices.Concat(
		model.ParseFields(
			`release controlPlaneRelease channel updateService kubeAPIServerDNSName auditWebhook secretEncryption
			nodeSelector tolerations labels monitoring pausedUntil platform.aws.resourceTags`),
		model.FieldsUnder("configuration",
			`apiServer.audit apiServer.servingCerts apiServer.clientCA apiServer.additionalCORSAllowedOrigins
			apiServer.encryption authentication ingress oauth operatorhub scheduler`),
	)
)

// Kinds implements model.Model.
func (Model) Kinds() []cluster.Kind { return []cluster.Kind{clusters, pools} }

// forecast is one call of Forecast.
type forecast struct {
	model.Change
	model.Result
}

// Forecast implements model.Model.
func (Model) Forecast(change model.Change) model.Result {
	c := &forecast{Change: change}
	for _, p := range model.Decoded[nodePool](&c.Change, &c.Result, pools) {
		// A new NodePool only adds nodes.
		switch {
		case c.MarkUnknownIfNew(&c.Change, pools, p.Edit):
		case p.Was != nil:
			c.nodePool(p)
		case p.Is != nil && p.Is.Spec.Cluster == "" && !c.WasRead(pools):
			c.MarkUnknown(p.Source,
				"%s lacks a clusterName, so it patches a pool that no file has; give a snapshot that has it", p)
		}
	}
	for _, h := range model.Decoded[hostedCluster](&c.Change, &c.Result, clusters) {
		if !c.MarkUnknownIfNew(&c.Change, clusters, h.Edit) && h.Was != nil {
			c.hostedCluster(h)
		}
	}
	c.configMaps()
	c.otherKeys()
	return c.Result
}

type hostedCluster struct {
	Spec struct {
		PausedUntil string `json:"pausedUntil"`
	} `json:"spec"`
}

func (c *forecast) hostedCluster(h model.Versions[hostedCluster]) {
	c.MarkOthersUnknown(h.Edit, inEveryPool, controlPlaneFields)
	own := slices.DeleteFunc(c.keptPools(), func(p nodePool) bool {
		return p.Spec.Cluster != h.Name || !model.SameNamespace(p.Namespace, h.Namespace)
	})
	whole := model.Reach{Described: "the nodes of the hosted cluster " + h.Name}
	if h.Is == nil {
		c.Affect(h.Edit, model.Effect{
			Action: model.PowerOff, Reach: whole, Reason: "the cluster is deleted, and its NodePools with it",
		})
		return
	}
	c.checkResumption(h.Edit, h.Was.Spec.PausedUntil, h.Is.Spec.PausedUntil)
	changed := h.ChangedSettings().Under(inEveryPool...)
	if len(changed) == 0 {
		return
	}
	if len(own) == 0 && !c.WasRead(pools) {
		c.Affect(h.Edit, model.Effect{
			Action: model.Replace, Reach: whole, Pace: "1",
			Reason: changed.Describe() + ". No file has its NodePools, so their default pace is assumed",
		})
	}
	for _, p := range own {
		// Nodes use the TLS profile only from 4.23, and the version cannot always be read from a release's image.
		c.roll(h.Edit, &p, changed.Describe(), len(changed.Except("configuration.apiServer")) == 0)
	}
}

// keptPools returns the pools that exist both before and after the change, as they are after it.
func (c *forecast) keptPools() []nodePool {
	return slices.DeleteFunc(model.Objects[nodePool](c.After, pools), func(p nodePool) bool {
		e := c.EditOf(pools.ID(p.Namespace, p.Name))
		return e != nil && e.Live == nil
	})
}
