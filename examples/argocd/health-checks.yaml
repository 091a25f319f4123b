# Teaches OpenShift GitOps when nodes are really there, so that sync waves wait for them:
#   oc apply --server-side -f examples/argocd/health-checks.yaml
# resourceHealthChecks is one list. If you have checks of your own, add these to them instead.
apiVersion: argoproj.io/v1beta1
kind: ArgoCD
metadata:
  name: openshift-gitops
  namespace: openshift-gitops
spec:
  resourceHealthChecks:
  - group: daytwo.dev
    kind: WorkerPool
    check: |
      local status = obj.status or {}
      if status.observedGeneration ~= obj.metadata.generation then
        return {status = "Progressing", message = "Waiting for daytwo to see the change"}
      end
      local health = {status = "Progressing", message = "Waiting for the pool's nodes"}
      for _, condition in ipairs(status.conditions or {}) do
        if condition.type == "Stalled" and condition.status == "True" then
          return {status = "Degraded", message = condition.message}
        elseif condition.type == "Ready" and (condition.reason == "HeldByRolloutPolicy" or condition.reason == "Paused") then
          health = {status = "Suspended", message = condition.message}
        elseif condition.type == "Ready" then
          health = {status = condition.status == "True" and "Healthy" or "Progressing", message = condition.message}
        end
      end
      return health
  - group: daytwo.dev
    kind: RolloutPolicy
    check: |
      local status = obj.status or {}
      if status.observedGeneration ~= obj.metadata.generation then
        return {status = "Progressing", message = "Waiting for daytwo to see the change"}
      end
      for _, condition in ipairs(status.conditions or {}) do
        -- A pool that is not there yet may come with a later wave.
        if condition.reason == "WebhookNotReady" then
          return {status = "Progressing", message = condition.message}
        elseif condition.reason == "Invalid" then
          return {status = "Degraded", message = condition.message}
        end
      end
      -- Even with a failed canary: anything else would stop the sync before the wave that has the fix.
      return {status = "Healthy", message = status.message or ""}
  - group: machine.openshift.io
    kind: MachineSet
    check: |
      local status = obj.status or {}
      if status.errorMessage ~= nil then
        return {status = "Degraded", message = status.errorMessage}
      end
      if status.observedGeneration ~= obj.metadata.generation then
        return {status = "Progressing", message = "Waiting for the Machine API to see the change"}
      end
      -- A count of zero may be absent.
      local wanted, machines, available = obj.spec.replicas or 1, status.replicas or 0, status.availableReplicas or 0
      local message = available .. " of " .. wanted .. " nodes are available"
      if available < wanted or machines ~= wanted then
        return {status = "Progressing", message = message}
      end
      return {status = "Healthy", message = message}
  - group: machineconfiguration.openshift.io
    kind: MachineConfigPool
    check: |
      local status = obj.status or {}
      local holds = {}
      for _, condition in ipairs(status.conditions or {}) do
        if condition.status == "True" then
          holds[condition.type] = condition
        end
      end
      local fault = holds.RenderDegraded or holds.NodeDegraded or holds.Degraded
      if fault ~= nil then
        return {status = "Degraded", message = fault.message}
      end
      if status.observedGeneration ~= obj.metadata.generation then
        return {status = "Progressing", message = "Waiting for the Machine Config Operator to see the change"}
      end
      local message = (status.updatedMachineCount or 0) .. " of " .. (status.machineCount or 0) .. " nodes are updated"
      if holds.Updated ~= nil and holds.Updating == nil then
        return {status = "Healthy", message = message}
      end
      return {status = obj.spec.paused and "Suspended" or "Progressing", message = message}
