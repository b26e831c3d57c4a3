# Generated from swarmrun/spec by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: swarmruns.swarmrun.dev
spec:
  group: swarmrun.dev
  scope: Namespaced
  names:
    kind: SwarmRun
    plural: swarmruns
    singular: swarmrun
    shortNames:
    - swarm
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Complete
      type: integer
      jsonPath: .status.tasks.complete
    - name: Failed
      type: integer
      jsonPath: .status.tasks.failed
    - name: Total
      type: integer
      jsonPath: .status.tasks.total
    - name: Agents
      type: integer
      jsonPath: .status.agents
    - name: Tokens
      type: integer
      jsonPath: .status.usage.tokens
    - name: USD
      type: number
      jsonPath: .status.usage.usd
    - name: Revision
      type: integer
      jsonPath: .status.revision.number
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: A swarm of LLM agents working through a body of tasks.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                maxLength: 40
                pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                type: string
          spec:
            description: What to run.
            properties:
              inputs:
                description: Where the tasks come from.
                items:
                  description: 'A source of tasks: each row, or each document, becomes one.'
                  properties:
                    uri:
                      maxLength: 4096
                      minLength: 1
                      type: string
                      description: A file, glob or folder, as a path or in an object store (s3://, gs://, az://); a file on the web; or a git repository. A path is relative to the manifest when local, and to configMapRef or volumeClaimRef on a cluster.
                    ref:
                      maxLength: 256
                      minLength: 1
                      type: string
                      description: The branch, tag or commit of a git repository. By default a remote one's main branch, and a local one's working files.
                    credentialsSecretRef:
                      description: On a cluster, the Secret whose keys are the variables that open uri, such as AWS_ACCESS_KEY_ID, or HTTP_USERNAME and HTTP_PASSWORD. When local, the variables themselves are read.
                      properties:
                        name:
                          description: The name of an object in the run's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    items:
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      type: array
                      description: Rows written directly in the manifest, in place of uri.
                    configMapRef:
                      description: On a cluster, the ConfigMap whose keys are the files that uri names. Ignored when local.
                      properties:
                        name:
                          description: The name of an object in the run's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    volumeClaimRef:
                      description: On a cluster, the PersistentVolumeClaim that holds the files that uri names. Ignored when local.
                      properties:
                        name:
                          description: The name of an object in the run's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    upload:
                      maxLength: 64
                      pattern: ^[0-9a-f]{64}$
                      type: string
                      description: 'Set by `swarmrun submit`: the hash of the tasks that it read from uri, and uploads.'
                    omissions:
                      items:
                        description: A count of one kind of thing that was skipped, dropped, cut or guessed.
                        properties:
                          kind:
                            type: string
                          count:
                            type: integer
                          message:
                            description: What was counted, with one example.
                            type: string
                        required:
                        - kind
                        - count
                        - message
                        type: object
                      maxItems: 32
                      type: array
                      description: 'Set by `swarmrun submit`: what it left out when it read uri, for status.omissions.'
                    schemas:
                      items:
                        type: string
                      type: array
                      description: 'Set by `swarmrun submit`: the Arrow schemas of the Parquet files that it read, in base64.'
                    reference:
                      type: boolean
                      description: Makes no tasks of this input. It is only there for the tools search_files and read_file.
                    format:
                      enum:
                      - csv
                      - email
                      - excel
                      - html
                      - json
                      - jsonl
                      - lines
                      - parquet
                      - pdf
                      - powerpoint
                      - text
                      - tsv
                      - word
                      type: string
                      description: How to read the files. By default their suffix decides, and a folder's files are documents, with the fields path and text. With lines, each line is a task with the field text.
                    attach:
                      type: boolean
                      description: Sends images, PDFs and recordings to the model as they are, one in each task. By default only those that uri names by their suffix, and a PDF only if uri names it and it is a scan.
                    attachFields:
                      items:
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      description: The fields that hold files to attach, as paths or bytes. A handler needs this to attach them, and a prompt can use {{ field | attach }} instead.
                    chunk:
                      description: How to split long texts. By default documents are split at 32,000 characters, and rows never.
                      properties:
                        size:
                          default: 32000
                          description: The maximum number of characters in a chunk. English has about four characters per token.
                          maximum: 32000000
                          minimum: 20
                          type: integer
                        overlap:
                          maximum: 16000000
                          minimum: 0
                          type: integer
                          description: The minimum number of characters that a chunk repeats from the one before. By default 5% of size.
                        field:
                          default: text
                          description: The field to split. The row's other fields go with each chunk, except that a large one which nothing reads goes only with the first.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: overlap must be at most half of size
                        rule: '!has(self.overlap) || !has(self.size) || self.overlap * 2 <= self.size'
                    sheet:
                      type: string
                      description: The sheet of a workbook. Needed where several have cells.
                    rowsAt:
                      minLength: 1
                      type: string
                      description: Where a JSON file has its array of rows, such as data.items. By default at the top.
                    headerRow:
                      maximum: 10000
                      minimum: 1
                      type: integer
                      description: The line or row of a CSV, TSV or Excel file's header. By default the first below any titles.
                    columns:
                      items:
                        type: string
                      minItems: 1
                      type: array
                      description: Column names for a CSV, TSV or Excel file that has no header, or in place of those in headerRow.
                    delimiter:
                      maxLength: 1
                      minLength: 1
                      type: string
                      description: The separator of a CSV or TSV file. By default it is read from the header.
                    encoding:
                      default: utf-8
                      description: The files' text encoding, such as cp1252 or utf-16.
                      type: string
                    idField:
                      type: string
                      description: The field that becomes taskId. By default the id is the file's name and the row's number.
                    worker:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: The worker that does these tasks. By default the first.
                    workers:
                      items:
                        maxLength: 63
                        pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      description: Several workers, each of which gets every row. A task's id then starts with its worker's name.
                    areaField:
                      type: string
                      description: The field that names the task's area, to which markers attach. By default a chunk's area is its document, a document's is its folder, and a row's is the host in its field url.
                    priorityField:
                      type: string
                      description: 'The field in which a row sets its own priority: critical, high, normal or low.'
                    workerField:
                      type: string
                      description: The field in which a row names its own worker.
                    modelField:
                      type: string
                      description: The field in which a row names its own model tier.
                    ttlMsField:
                      type: string
                      description: The field in which a row sets how many milliseconds it may wait unclaimed.
                    maxTokensPerExecutionField:
                      type: string
                      description: The field in which a row sets its own cap on prompt, output and repairs together.
                  type: object
                  x-kubernetes-validations:
                  - message: give either uri or items
                    rule: has(self.uri) != has(self.items)
                  - message: workers excludes worker and workerField
                    rule: '!has(self.workers) || !(has(self.worker) || has(self.workerField))'
                  - message: configMapRef and volumeClaimRef each need a uri, and exclude each other
                    rule: '[has(self.items), has(self.configMapRef), has(self.volumeClaimRef)].filter(x, x).size() < 2'
                maxItems: 100
                type: array
              sample:
                exclusiveMinimum: true
                maximum: 1000000
                type: number
                description: 'Run a random part of the tasks, the same each time: this many, or below 1, this share.'
                minimum: 0
              limit:
                maximum: 1000000000000000
                minimum: 1
                type: integer
                description: Run only the first tasks, of the sample if there is one. Raise it to go on with the same run.
              models:
                description: The model tiers.
                items:
                  description: A model tier.
                  properties:
                    name:
                      description: The name by which workers choose this tier.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    modelRef:
                      description: A SwarmModel that gives every other field but fallback. When local, it is another document of the manifest's file, or is in the file of --models.
                      properties:
                        name:
                          description: The SwarmModel's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    provider:
                      default: openai
                      description: The API that the server speaks. openai is any server with Chat Completions, such as vLLM or Ollama, openai-responses is the Responses API, and anthropic is the Messages API.
                      enum:
                      - anthropic
                      - openai
                      - openai-embeddings
                      - openai-responses
                      type: string
                    model:
                      description: The model's name at the provider. Required without modelRef.
                      maxLength: 256
                      minLength: 1
                      type: string
                    baseURL:
                      maxLength: 2048
                      pattern: ^https?://[^\s/]+[^\s]*$
                      type: string
                      description: The API's address, such as http://127.0.0.1:8000/v1. By default the provider's own.
                    baseURLs:
                      items:
                        maxLength: 2048
                        pattern: ^https?://[^\s/]+[^\s]*$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      description: In place of baseURL, several servers of the same model. Calls go to the least busy one that is up.
                    auth:
                      enum:
                      - aws
                      - azure
                      - google
                      type: string
                      description: In place of an API key, the cloud whose identity for this machine or pod authenticates the calls.
                    apiKeySecretRef:
                      description: Where the API key is. Without it no key is sent.
                      properties:
                        name:
                          description: The Secret's name. Ignored when local.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        key:
                          description: The key in the Secret. When local, the environment variable of this name.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                      required:
                      - name
                      - key
                      type: object
                    price:
                      description: What tokens cost. Optional for well-known models, and when the budget has no usd.
                      properties:
                        inputPerMillion:
                          description: The price of prompt tokens.
                          minimum: 0
                          type: number
                        outputPerMillion:
                          description: The price of output tokens, reasoning included.
                          minimum: 0
                          type: number
                        cachedInputPerMillion:
                          minimum: 0
                          type: number
                          description: The price of prompt tokens read from the provider's cache. By default inputPerMillion.
                        cacheWritePerMillion:
                          minimum: 0
                          type: number
                          description: The price of prompt tokens written to the provider's cache. By default 1.25 times inputPerMillion, or twice if params ask for a cache of an hour, and 2.5 times for one of twelve hours.
                        perRequest:
                          default: 0
                          description: A fee in dollars for each call.
                          minimum: 0
                          type: number
                        batchShare:
                          exclusiveMinimum: true
                          maximum: 1
                          type: number
                          description: The share of these prices that a call in a batch costs. By default 0.5.
                          minimum: 0
                      required:
                      - inputPerMillion
                      - outputPerMillion
                      type: object
                    params:
                      description: Passed through in each request's body, such as temperature.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    promptCache:
                      default: true
                      description: Has the provider cache what calls have in common, and lets one call do so before the others start.
                      type: boolean
                    headers:
                      description: Extra HTTP headers. $API_KEY in a value stands for the key, in place of the bearer token.
                      type: object
                      additionalProperties:
                        pattern: ^[^\r\n]*$
                        type: string
                    proxy:
                      maxLength: 2048
                      pattern: ^https?://[^\s/]+[^\s]*$
                      type: string
                      description: An HTTP proxy. By default HTTPS_PROXY, HTTP_PROXY and NO_PROXY decide.
                    caBundle:
                      type: string
                      description: "Certificates to trust beside the system's: PEM text, or a PEM file's path relative to the manifest."
                    maxInFlight:
                      minimum: 1
                      type: integer
                      description: The most calls at once to this tier from the whole swarm.
                    requestsPerMinute:
                      maximum: 1000000000
                      minimum: 1
                      type: integer
                      description: The most calls a minute from the whole swarm. Without it the server's limit is learnt.
                    tokensPerMinute:
                      maximum: 1000000000000
                      minimum: 1
                      type: integer
                      description: The most prompt and output tokens a minute from the whole swarm.
                    fallback:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: The tier that takes this one's calls while its server is down or has asked the swarm to wait.
                    batch:
                      type: boolean
                      description: Send the calls through the provider's batch API, which costs half as much and may take a day.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set either baseURL or baseURLs
                    rule: '!has(self.baseURL) || !has(self.baseURLs)'
                  - message: set either auth or apiKeySecretRef
                    rule: '!has(self.auth) || !has(self.apiKeySecretRef)'
                  - rule: has(self.model) || has(self.modelRef)
                    message: give model or modelRef
                  - rule: '!has(self.modelRef) || (self.provider == "openai" && !has(self.model) && !has(self.baseURL) && !has(self.baseURLs) && !has(self.auth) && !has(self.apiKeySecretRef) && !has(self.price) && !has(self.params) && self.promptCache == true && !has(self.headers) && !has(self.proxy) && !has(self.caBundle) && !has(self.maxInFlight) && !has(self.requestsPerMinute) && !has(self.tokensPerMinute) && !has(self.batch))'
                    message: beside modelRef, give only name and fallback
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              workers:
                description: The task types.
                items:
                  description: 'A task type: a prompt for a model, a Python function, or a built-in worker.'
                  properties:
                    name:
                      description: The taskType of this worker's records.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    builtin:
                      enum:
                      - map
                      - audit
                      - deepdive
                      - document
                      - refactor
                      - optimize
                      - testgaps
                      - benchmark
                      - ultralearn
                      - consolidate
                      - predict
                      - preload
                      type: string
                      description: A ready-made worker. It has its own defaults for the other fields, which `swarmrun workers` lists, and instructions add to its own.
                    from:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: The earlier stage whose results are this worker's rows. Each is that worker's row, with its result in a field of that worker's name.
                    where:
                      maxLength: 2000
                      minLength: 1
                      type: string
                      description: Takes only the rows for which this is true, such as language == 'en'. If it names item, it chooses among the entries of each.
                    each:
                      maxLength: 2000
                      minLength: 1
                      type: string
                      description: A list, such as triage.parts. Each entry makes a row of its own, which has it in the field item.
                    groupBy:
                      maxLength: 2000
                      minLength: 1
                      type: string
                      description: Makes one task of all rows with the same value of this. Its row has the fields group and rows.
                    maxGroupBytes:
                      maximum: 16777216
                      minimum: 100
                      type: integer
                      description: A group with more bytes of rows is answered in parts, whose answers are then merged. By default 48,000, and for a handler 16 MiB.
                    resolve:
                      description: Finds the rows that name the same thing. Each row's result is its cluster.
                      properties:
                        by:
                          description: The name to compare, such as item.name. A list of values is compared as one text.
                          maxLength: 2000
                          minLength: 1
                          type: string
                        within:
                          maxLength: 2000
                          minLength: 1
                          type: string
                          description: Only rows with the same value of this can be merged, such as product.
                        across:
                          maxLength: 2000
                          minLength: 1
                          type: string
                          description: Only names that differ in this are put to the model, such as the field that tells two inputs apart.
                        minSimilarity:
                          default: 0.4
                          description: Names whose character trigrams are less alike than this are taken to differ, without a call.
                          exclusiveMinimum: true
                          maximum: 1
                          type: number
                          minimum: 0
                        candidates:
                          default: 3
                          description: How many of its most similar names each name is compared with, which bounds the calls for each.
                          maximum: 20
                          minimum: 1
                          type: integer
                      required:
                      - by
                      type: object
                    model:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: The model tier. By default the first.
                    instructions:
                      type: string
                      description: The system prompt. It never holds task data.
                    prompt:
                      type: string
                      description: The user turn, as a Jinja template over the row's fields; payload is the whole row. Each value is fenced as data, and an unknown field is an error. By default the whole row, as JSON.
                    messagesField:
                      minLength: 1
                      type: string
                      description: In place of prompt, the row's field that holds a list of {role, content}. They are sent unfenced.
                    embed:
                      type: string
                      description: In place of prompt, a template for a text. The result is that text's vector.
                    samples:
                      maximum: 10000
                      minimum: 1
                      type: integer
                      description: Makes this many tasks of each input row. Each record has its number, from 1, in sample.
                    keep:
                      description: "What the record keeps of the reply: the model's reasoning, each token's log-probability, or only the probability of each enum or boolean field's value."
                      items:
                        enum:
                        - reasoning
                        - logprobs
                        - probabilities
                        type: string
                      maxItems: 3
                      type: array
                    fetch:
                      description: Fetches each task's URL first, and gives the prompt page.url, page.title, page.text and page.links. The default prompt then adds the title and text. For a handler, the settings of ctx.fetch.
                      properties:
                        urlField:
                          default: url
                          description: The input field that holds the URL of the page to fetch for the prompt.
                          type: string
                        allowHosts:
                          description: Hosts that may be fetched although their address is private, such as wiki.corp, *.corp or 10.1.2.3.
                          items:
                            maxLength: 253
                            pattern: ^((\*\.)?[-\w.]+|[0-9a-fA-F:]*:[0-9a-fA-F]*:[0-9a-fA-F]*)$
                            type: string
                          maxItems: 256
                          type: array
                        delay:
                          default: 1s
                          description: The minimum time between requests to one host, across all agents. A longer Crawl-delay is obeyed.
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        timeout:
                          default: 30s
                          description: The time limit for one request, including the download.
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        maxBytes:
                          default: 10485760
                          description: The maximum size of a page, after decompression.
                          maximum: 268435456
                          minimum: 1
                          type: integer
                        userAgent:
                          default: SwarmRun
                          description: The User-Agent header. It also selects the rules that apply in robots.txt.
                          maxLength: 256
                          pattern: ^[!-~][ -~]*$
                          type: string
                      type: object
                    tools:
                      description: 'The only tools that its model may call: entries of spec.tools, and built-in tools.'
                      items:
                        maxLength: 40
                        pattern: ^[a-zA-Z][-_a-zA-Z0-9]*$
                        type: string
                      maxItems: 64
                      type: array
                    maxTurns:
                      default: 10
                      description: With tools, the most replies in one conversation, the final answer included.
                      maximum: 1000
                      minimum: 1
                      type: integer
                    examples:
                      items:
                        description: A worked example, shown to the model before each task.
                        properties:
                          input:
                            description: A row, as the prompt expects it.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          output:
                            description: The right answer.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - input
                        - output
                        type: object
                      maxItems: 100
                      type: array
                      description: Few-shot examples.
                    handler:
                      maxLength: 256
                      pattern: ^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                      description: A Python function (task, ctx) that returns JSON, as module:function. The module is beside the manifest when local, and in configMapRef or the image on a cluster.
                    options:
                      type: object
                      description: Settings for the handler, as ctx.options, or for the builtin.
                      x-kubernetes-preserve-unknown-fields: true
                    report:
                      maxLength: 256
                      pattern: ^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                      description: A Python function (results, files) over all of this worker's results. It returns Markdown for synthesis.md, and may write files to reports/. It is found as a handler is.
                    reads:
                      enum:
                      - code
                      - files
                      type: string
                      description: "How the inputs' documents reach this worker: as code, in chunks that are cut between symbols, or as whole files. By default in overlapping chunks of text."
                    after:
                      description: Workers whose tasks must all be done before any of this one's starts.
                      items:
                        maxLength: 63
                        pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                        type: string
                      maxItems: 64
                      type: array
                    schedule:
                      enum:
                      - once
                      - repeatedly
                      type: string
                      description: 'Gives the worker tasks with an empty payload: one, or one after another while other work goes on.'
                    remember:
                      description: What its results add to the run's shared memory.
                      items:
                        description: A part of each result that goes into the run's shared memory, for handlers' ctx.recall.
                        properties:
                          topic:
                            description: What the entries are, such as facts. Several workers may add to one topic.
                            maxLength: 63
                            pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                            type: string
                          each:
                            description: An object or a list of them, such as result.facts.
                            maxLength: 2000
                            minLength: 1
                            type: string
                          keyField:
                            description: The field by which an entry is found. A list there gives it several keys.
                            type: string
                          countUses:
                            default: false
                            description: Note in each record the keys that its task recalled, so that their uses can be counted.
                            type: boolean
                        required:
                        - topic
                        - each
                        - keyField
                        type: object
                      maxItems: 16
                      type: array
                    configMapRef:
                      description: On a cluster, the ConfigMap that holds the handler's module. Ignored when local.
                      properties:
                        name:
                          description: The name of an object in the run's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    outputSchema:
                      type: object
                      description: A JSON Schema that each result must match. Without it a prompt's result is the reply's text.
                      x-kubernetes-preserve-unknown-fields: true
                    expected:
                      maxProperties: 16
                      minProperties: 1
                      type: object
                      description: "Scores the results. For each of their fields, an expression for the row's right answer, such as {sentiment: label}. The key result is the whole result. No worker sees the fields that it reads."
                      additionalProperties:
                        maxLength: 2000
                        minLength: 1
                        type: string
                    maxOutputTokens:
                      default: 4096
                      description: The limit on one reply, reasoning included. A cut-off reply fails its task.
                      maximum: 1000000
                      minimum: 1
                      type: integer
                    deduplicate:
                      default: false
                      description: Rows that would make the same request share one answer. Each still has its own record.
                      type: boolean
                    rowsPerCall:
                      maximum: 200
                      minimum: 2
                      type: integer
                      description: Asks about up to this many rows in one call, which pays for the instructions once. Rows in a call can sway each other's answers.
                    compareAlone:
                      maximum: 1
                      minimum: 0
                      type: number
                      description: With rowsPerCall, the share of rows that is also asked alone, to measure that sway. By default 0.02, up to about 100 rows, if outputSchema has enum or boolean fields.
                    repairs:
                      default: 1
                      description: How often a reply that breaks outputSchema is sent back to the model to be mended.
                      maximum: 5
                      minimum: 0
                      type: integer
                    escalateTo:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: A stronger tier, which is asked afresh when the replies still break outputSchema after the repairs.
                    maxTokensPerExecution:
                      maximum: 1000000000000
                      minimum: 1
                      type: integer
                      description: The cap on one attempt's prompts, output and repairs together. A row may set its own.
                    priority:
                      description: Tasks of a higher priority are claimed first. By default normal, and with from, high.
                      enum:
                      - critical
                      - high
                      - normal
                      - low
                      type: string
                    concurrency:
                      minimum: 1
                      type: integer
                      description: The most tasks of this worker at once in one agent. By default agents.concurrency.
                    expectedDuration:
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                      type: string
                      description: How long a task usually takes. It sets the default timeout.
                    timeout:
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                      type: string
                      description: The limit on one attempt, not counting waits for the budget or the server. By default twice expectedDuration, or else 5m.
                    retries:
                      description: Further attempts after an error or a timeout. By default 3.
                      maximum: 100
                      minimum: 0
                      type: integer
                    backoff:
                      description: How the wait before a retry grows. By default exponential.
                      enum:
                      - exponential
                      - linear
                      type: string
                    retryDelay:
                      default: 1s
                      description: The wait before the first retry.
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                      type: string
                    ttlMs:
                      minimum: 1
                      type: integer
                      description: How long a task may wait unclaimed before it fails as Expired. By default for ever.
                    heat:
                      maxLength: 2000
                      minLength: 1
                      type: string
                      description: What a result adds to its area's hotZone, such as result.sentiment == 'negative'. True counts as 1, and a list as its length.
                    spawn:
                      description: The tasks that results create.
                      items:
                        description: Tasks that a worker's results create.
                        properties:
                          worker:
                            maxLength: 63
                            pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                            type: string
                            description: The worker of the new tasks. By default the same.
                          each:
                            maxLength: 2000
                            minLength: 1
                            type: string
                            description: A list with an entry for each new task, such as result.questions or page.links. An entry that is not an object becomes the field idField, or text. Without it, only a handler's ctx.spawn creates tasks.
                          idField:
                            type: string
                            description: 'The field that tells tasks apart: one value is one task, inputs included. By default all fields.'
                          areaField:
                            type: string
                            description: The field that is a new task's area. By default the host of its url, or else its parent's area.
                          distinct:
                            default: false
                            description: Makes a task of every entry, even if it is the same as another.
                            type: boolean
                        type: object
                      maxItems: 16
                      type: array
                    swarm:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: The child swarm that this worker belongs to. By default the run itself.
                    cascade:
                      description: Uses cheap answers where a test shows that enough of them are what this worker's model would say.
                      properties:
                        model:
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                          type: string
                          description: A cheaper tier, whose answers are used where it is sure.
                        learn:
                          default: false
                          description: In place of model, trains a local classifier on this run's answers. For enum and boolean fields.
                          type: boolean
                        agreement:
                          default: 0.95
                          description: The least share of the results that must be what the worker's own model would have given.
                          maximum: 0.9999
                          minimum: 0.5
                          type: number
                        confidence:
                          default: 0.95
                          description: The probability with which that share is reached.
                          maximum: 0.9999
                          minimum: 0.5
                          type: number
                        fields:
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          description: With model, the fields of the result that must be equal for two answers to agree. By default all.
                      type: object
                      x-kubernetes-validations:
                      - message: 'give either model, a cheaper tier, or learn: true'
                        rule: has(self.model) != (has(self.learn) && self.learn)
                    consensus:
                      description: Has several replicas answer each task, and agree on one result.
                      properties:
                        protocol:
                          default: majority
                          description: How the replicas decide.
                          enum:
                          - byzantine
                          - crdt
                          - gossip
                          - majority
                          - raft
                          type: string
                        replicas:
                          default: 5
                          description: How many may answer.
                          maximum: 31
                          minimum: 1
                          type: integer
                        models:
                          items:
                            maxLength: 63
                            pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                            type: string
                          maxItems: 31
                          minItems: 1
                          type: array
                          description: The replicas' model tiers, dealt out in turn. By default each has the task's.
                        fields:
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          description: The result's fields that must agree, with dots for nested ones. By default the whole result.
                        threshold:
                          exclusiveMinimum: true
                          maximum: 1
                          type: number
                          description: The least share of the replicas that must agree. By default more than half.
                          minimum: 0
                        adjudicate:
                          default: true
                          description: Whether an adjudicator decides when majority finds none. If not, the task fails.
                          type: boolean
                        adjudicator:
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                          type: string
                          description: The adjudicator's model tier. By default the task's.
                        counters:
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          description: For crdt, the numeric fields that add up. Any other number is a register.
                        requireSignatures:
                          default: true
                          description: Whether byzantine replicas sign what they say, with Ed25519.
                          type: boolean
                        timeout:
                          default: 30s
                          description: How long a phase waits for a silent replica. A model call has the worker's timeout instead.
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        retries:
                          default: 3
                          description: How many more timeouts may pass, once the answers are in, before the task fails.
                          maximum: 100
                          minimum: 0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: byzantine needs at least 4 replicas, since fewer tolerate no faulty one
                        rule: self.protocol != 'byzantine' || self.replicas >= 4
                      - message: threshold applies only to the protocol majority or gossip
                        rule: "!has(self.threshold) || self.protocol in ['majority', 'gossip']"
                      - message: adjudicator applies only to the protocol majority
                        rule: "!has(self.adjudicator) || self.protocol in ['majority']"
                      - message: fields applies only to the protocol majority or byzantine or gossip
                        rule: "!has(self.fields) || self.protocol in ['majority', 'byzantine', 'gossip']"
                      - message: counters applies only to the protocol crdt
                        rule: "!has(self.counters) || self.protocol in ['crdt']"
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give instructions, a prompt, a handler or a builtin (or messagesField, or embed)
                    rule: has(self.instructions) || has(self.prompt) || has(self.handler) || has(self.builtin) || has(self.messagesField) || has(self.embed) || has(self.resolve)
                  - message: a handler has no prompt or examples; it calls models through ctx.ask
                    rule: '!(has(self.handler) || has(self.builtin)) || !(has(self.prompt) || has(self.examples))'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              tools:
                description: The tools that workers may list.
                items:
                  description: A Python function or an MCP server, whose tools a model may call. An entry with neither has the name of a built-in tool, and sets its limits.
                  properties:
                    name:
                      description: The name by which workers list it, and by which the model calls a function. An MCP server's tools are called NAME_TOOL.
                      maxLength: 40
                      pattern: ^[a-zA-Z][-_a-zA-Z0-9]*$
                      type: string
                    function:
                      maxLength: 256
                      pattern: ^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                      description: A Python function, as module:function, which is found as a handler is. Its type hints and docstring tell the model how to call it.
                    configMapRef:
                      description: On a cluster, the ConfigMap that holds the function's module. Ignored when local.
                      properties:
                        name:
                          description: The name of an object in the run's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    mcp:
                      description: 'A server of the Model Context Protocol: a program that each agent starts, or an HTTP address.'
                      properties:
                        command:
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                          description: The program and its arguments. It runs in the manifest's folder when local, and must be in pods.image on a cluster.
                        env:
                          description: The program's variables. Of the agent's own it gets only HOME, LOGNAME, PATH, SHELL, TERM and USER.
                          type: object
                          additionalProperties:
                            type: string
                        secretEnv:
                          description: More of the program's variables, each with the place of its value.
                          type: object
                          additionalProperties:
                            description: One key of a Secret.
                            properties:
                              name:
                                description: The Secret's name. Ignored when local.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                type: string
                              key:
                                description: The key in the Secret. When local, the environment variable of this name.
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                        url:
                          maxLength: 2048
                          pattern: ^https?://[^\s/]+[^\s]*$
                          type: string
                          description: The address of a server that speaks Streamable HTTP.
                        apiKeySecretRef:
                          description: Where the key is that is sent to url as a bearer token.
                          properties:
                            name:
                              description: The Secret's name. Ignored when local.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                            key:
                              description: The key in the Secret. When local, the environment variable of this name.
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                              type: string
                          required:
                          - name
                          - key
                          type: object
                        headers:
                          description: Extra HTTP headers. $API_KEY in a value stands for the key, in place of the bearer token.
                          type: object
                          additionalProperties:
                            pattern: ^[^\r\n]*$
                            type: string
                      type: object
                      x-kubernetes-validations:
                      - message: give either command or url
                        rule: has(self.command) != has(self.url)
                    allow:
                      items:
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                      description: The only tools of the MCP server to offer, by the server's names for them. By default all.
                    repeatable:
                      default: false
                      description: Whether it is safe to run a call twice. If not, a call that a crash cut off is not run again, and the model is told that its outcome is unknown.
                      type: boolean
                    timeout:
                      maxLength: 32
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                      type: string
                      description: The limit on one call, not counting the wait for maxInFlight. By default 1m, and none if built in.
                    maxInFlight:
                      maximum: 10000
                      minimum: 1
                      type: integer
                      description: The most calls at once from the whole swarm, to all of an MCP server's tools together.
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give either function or mcp
                    rule: '!(has(self.function) && has(self.mcp))'
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              agents:
                description: The size of the swarm. If it is left out of a local run that only waits for models, 512 tasks in flight are spread over one agent for each core, from two to eight.
                properties:
                  min:
                    default: 1
                    description: The fewest agents while the run lasts.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  max:
                    default: 8
                    description: 'The ceiling: the blackboard lets no more agents than this work at once.'
                    maximum: 1000
                    minimum: 1
                    type: integer
                  concurrency:
                    default: 64
                    description: Tasks in flight in each agent.
                    maximum: 4096
                    minimum: 1
                    type: integer
                  maxAbandons:
                    default: 3
                    description: A task fails when this many agents have died holding it. Its last attempt runs alone.
                    maximum: 100
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: min must not be above max
                  rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                default: {}
              budget:
                description: The cap on spending. Required where any model is used.
                properties:
                  tokens:
                    maximum: 1000000000000000
                    minimum: 1
                    type: integer
                    description: Prompt and output tokens.
                  usd:
                    exclusiveMinimum: true
                    maximum: 1000000
                    type: number
                    description: US dollars, at the models' prices.
                    minimum: 0
                type: object
                x-kubernetes-validations:
                - message: give tokens, usd or both
                  rule: has(self.tokens) || has(self.usd)
              termination:
                description: When to stop early.
                properties:
                  deadline:
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                    description: The maximum running time. Time before and after a resume is added up.
                  startupDeadline:
                    default: 10m
                    description: How long a run may take to start, and to get a first answer from its model server, before it fails.
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                  unclaimedBelow:
                    minimum: 2
                    type: integer
                    description: Ends the run, as Succeeded, once fewer tasks than this are unclaimed.
                  quality:
                    description: Ends the run, as Succeeded, once the results' mean score reaches a target.
                    properties:
                      score:
                        maxLength: 2000
                        minLength: 1
                        type: string
                        description: A result's score, such as result.confidence. By default the referee's.
                      target:
                        description: The mean score to reach.
                        type: number
                      minSamples:
                        default: 30
                        description: The minimum number of scores before the target is checked.
                        minimum: 1
                        type: integer
                    required:
                    - target
                    type: object
                  convergence:
                    description: Ends the run, as Partial, once results have nearly stopped arriving.
                    properties:
                      minResultsPerMinute:
                        default: 5
                        description: The run ends when results arrive more slowly than this.
                        exclusiveMinimum: true
                        type: number
                        minimum: 0
                      window:
                        default: 3m
                        description: How long the rate must stay that low. Time spent suspended, paused or rate-limited does not count.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                        type: string
                    type: object
                type: object
                default: {}
              synthesis:
                description: A summary of all results, by a model. Computed totals come regardless.
                properties:
                  instructions:
                    description: Tells the model what to write.
                    type: string
                  model:
                    maxLength: 63
                    pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                    description: The model tier that writes it. By default the first.
                  fields:
                    items:
                      type: string
                    type: array
                    description: The input fields shown beside each result. By default those that the worker's prompt uses, where they are under 1,000 characters.
                  citations:
                    default: false
                    description: Whether the text cites pages by URL. URLs of pages that the run did not read are removed.
                    type: boolean
                  outputSchema:
                    type: object
                    description: A JSON Schema for the synthesis. Without it the synthesis is text.
                    x-kubernetes-preserve-unknown-fields: true
                  maxOutputTokens:
                    maximum: 1000000
                    minimum: 1
                    type: integer
                    description: The maximum tokens in each reply. By default 4096, or a tenth of the token budget if that is less.
                  maxInputBytes:
                    default: 48000
                    description: The maximum bytes of results in one call. More than that is summarised in parts, which are merged.
                    maximum: 4000000
                    minimum: 500
                    type: integer
                required:
                - instructions
                type: object
              reuse:
                description: Copies results from an earlier output, where the row, the worker and the model are the same.
                properties:
                  uri:
                    description: The output's folder, or its address in an object store. A folder is relative to the manifest when local, and to volumeClaimRef on a cluster.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  volumeClaimRef:
                    description: On a cluster, the PersistentVolumeClaim that holds the folder. Ignored when local.
                    properties:
                      name:
                        description: The name of an object in the run's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  credentialsSecretRef:
                    description: On a cluster, the Secret with the object store's credentials, as for an input. Ignored when local.
                    properties:
                      name:
                        description: The name of an object in the run's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - uri
                type: object
              approval:
                description: A review before the output is published.
                properties:
                  required:
                    default: false
                    description: Stop at AwaitingApproval, with nothing published.
                    type: boolean
                  decision:
                    description: The outcome of the review. The run waits until this is set.
                    properties:
                      verdict:
                        description: Approved publishes the output. Rejected ends the run without publishing.
                        enum:
                        - Approved
                        - Rejected
                        type: string
                      digest:
                        description: The status.audit.digest that was reviewed. A decision that names any other is ignored.
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      comment:
                        maxLength: 1000
                        type: string
                        description: The reviewer's reasons, kept in the audit trail.
                    required:
                    - verdict
                    - digest
                    type: object
                type: object
                default: {}
              objective:
                minLength: 1
                type: string
                description: What the run is for. Without inputs, the queen breaks it into tasks. It is the default synthesis.
              open:
                default: false
                description: Keeps the run going for tasks that the Python client dispatches, until the client closes it.
                type: boolean
              topology:
                default: mesh
                description: "Who chooses an agent's work: itself, the queen, or the queen its group's areas. adaptive switches."
                enum:
                - mesh
                - hierarchical
                - hierarchical-mesh
                - adaptive
                type: string
              strategy:
                default: balanced
                description: balanced agents take any worker's tasks. specialized ones take one worker's, in equal shares of the ceiling, and adaptive ones in shares that follow the backlog.
                enum:
                - balanced
                - specialized
                - adaptive
                type: string
              queen:
                description: The role that plans, assigns and checks work. Any agent can take it over.
                properties:
                  model:
                    maxLength: 63
                    pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                    description: The model tier that plans and checks. By default the first.
                  maxTasks:
                    default: 50
                    description: The maximum number of tasks that the queen may split the objective into, in all rounds together.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  rounds:
                    default: 1
                    description: The most plans that she makes. With more than one, she may order tasks that depend on others, and plans again from the results until the objective is met or the budget is low.
                    maximum: 100
                    minimum: 1
                    type: integer
                  groups:
                    default: 2
                    description: The number of groups of agents in a hierarchical-mesh.
                    maximum: 100
                    minimum: 1
                    type: integer
                  maxOutputTokens:
                    default: 4096
                    description: The maximum number of tokens in each reply.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                type: object
                default: {}
              stigmergy:
                description: Steers claims towards hot areas. On by default where a worker has heat or the tool mark; {} turns it on for ctx.mark.
                properties:
                  halfLife:
                    default: 10m
                    description: The time in which an area's heat halves.
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                  exploration:
                    default: 0.1
                    description: The share of claims that go to the least visited areas, however hot others are.
                    exclusiveMinimum: true
                    maximum: 1
                    type: number
                    minimum: 0
                  barrenAfter:
                    default: 25
                    description: An area is marked explored after this many results in a row without heat.
                    minimum: 1
                    type: integer
                type: object
              spawning:
                description: Limits on the new tasks that results may create.
                properties:
                  maxTasks:
                    default: 100000
                    description: The maximum number of spawned tasks in the run. Further ones are dropped, and counted in the status.
                    maximum: 100000000
                    minimum: 1
                    type: integer
                  maxDepth:
                    default: 3
                    description: The maximum depth of spawning. A task spawned by an input's result has depth 1.
                    maximum: 1000
                    minimum: 1
                    type: integer
                type: object
                default: {}
              swarms:
                description: The child swarms.
                items:
                  description: A blackboard within the run, for the workers that name it. The tasks that one result spawns there are summarised, and the summary returns to that result's record.
                  properties:
                    name:
                      description: The name that workers give in their field swarm.
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                    parent:
                      maxLength: 63
                      pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                      type: string
                      description: The child swarm whose tasks spawn into this one. By default the run itself. Depth is at most 2.
                    budgetShare:
                      exclusiveMinimum: true
                      maximum: 1
                      type: number
                      description: The share of the run's budget that this swarm, with its own children, may spend. By default all.
                      minimum: 0
                    synthesis:
                      description: The summary that is added to the parent task's record. Computed totals are always added.
                      properties:
                        instructions:
                          description: Tells the model what to write.
                          type: string
                        model:
                          maxLength: 63
                          pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                          type: string
                          description: The model tier that writes it. By default the first.
                        fields:
                          items:
                            type: string
                          type: array
                          description: The input fields shown beside each result. By default those that the worker's prompt uses, where they are under 1,000 characters.
                        citations:
                          default: false
                          description: Whether the text cites pages by URL. URLs of pages that the run did not read are removed.
                          type: boolean
                        outputSchema:
                          type: object
                          description: A JSON Schema for the synthesis. Without it the synthesis is text.
                          x-kubernetes-preserve-unknown-fields: true
                        maxOutputTokens:
                          maximum: 1000000
                          minimum: 1
                          type: integer
                          description: The maximum tokens in each reply. By default 4096, or a tenth of the token budget if that is less.
                        maxInputBytes:
                          default: 48000
                          description: The maximum bytes of results in one call. More than that is summarised in parts, which are merged.
                          maximum: 4000000
                          minimum: 500
                          type: integer
                      required:
                      - instructions
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              referee:
                description: Scores a sample of the results while the run goes on, and sends back those that it finds wrong.
                properties:
                  instructions:
                    description: Tells the referee what a good result looks like.
                    type: string
                  model:
                    maxLength: 63
                    pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                    description: The model tier that scores. By default the first.
                  sample:
                    default: 0.1
                    description: The share of results that it scores while quality is good.
                    exclusiveMinimum: true
                    maximum: 1
                    type: number
                    minimum: 0
                  threshold:
                    default: 0.9
                    description: While the mean of the last 50 first scores is below this, every result is scored, earlier ones too.
                    maximum: 1
                    minimum: 0
                    type: number
                  passScore:
                    default: 0.5
                    description: A result that scores less, on a scale from 0 to 1, gets a correction task.
                    maximum: 1
                    minimum: 0
                    type: number
                  corrections:
                    default: 1
                    description: The maximum number of times that one task is corrected.
                    maximum: 5
                    minimum: 1
                    type: integer
                  correctionModel:
                    maxLength: 63
                    pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                    description: The model tier that runs corrections. By default the task's own.
                  maxOutputTokens:
                    default: 4096
                    description: The maximum number of tokens in each reply.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                required:
                - instructions
                type: object
              pageCache:
                description: Keeps fetched pages on the blackboard, for every worker that fetches. On by default with preload.
                properties:
                  maxBytes:
                    default: 33554432
                    description: The maximum size of the cached text and links. The oldest pages are removed first.
                    maximum: 134217728
                    minimum: 1000
                    type: integer
                type: object
              output:
                description: Where the output is kept.
                properties:
                  uri:
                    maxLength: 4096
                    minLength: 1
                    type: string
                    description: A folder in an object store (s3://, gs://, az://). Or a path, relative to the manifest, which a cluster ignores. --output overrides either.
                  credentialsSecretRef:
                    description: On a cluster, the Secret with the object store's credentials, as for an input. Ignored when local.
                    properties:
                      name:
                        description: The name of an object in the run's namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  size:
                    default: 10Gi
                    description: The size of the output volume.
                    maxLength: 16
                    pattern: ^[0-9]+(\.[0-9]+)?[KMGT]i?$
                    type: string
                  storageClassName:
                    type: string
                    description: The storage class of the run's volumes. By default the cluster's.
                  deletionPolicy:
                    default: Retain
                    description: Whether the output volume outlives the SwarmRun.
                    enum:
                    - Retain
                    - Delete
                    type: string
                type: object
                default: {}
              suspend:
                default: false
                description: Let the tasks in flight finish, and stop. Unset it to go on. A local run does not start.
                type: boolean
              revision:
                default: 1
                description: Raise it to start afresh, with a new budget and any change of spec. The earlier output stays.
                maximum: 1000000000
                minimum: 1
                type: integer
              onChange:
                type: string
                description: Update takes any edit as a new revision of the same output, and pays only for what changed, as `swarmrun run --update` does. Without it, an edit that would mix answers is refused.
                enum:
                - Update
              ttlSecondsAfterFinished:
                default: 0
                description: On a cluster, how long an ended run keeps its configuration and Redis's volume for inspection. Its pods and credentials go at once, and the SwarmRun and its output stay.
                maximum: 1000000000
                minimum: 0
                type: integer
              priority:
                maximum: 1000000000
                minimum: -1000000000
                type: integer
                description: "On a cluster, its place in the namespace's queue: higher goes first, then older. By default 0."
              pods:
                description: On a cluster, the image, resources and placement of the run's pods. Ignored when local.
                properties:
                  nodeSelector:
                    type: object
                    description: The labels that a node must have.
                    additionalProperties:
                      type: string
                  tolerations:
                    items:
                      description: A toleration, as in a Kubernetes pod.
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          type: string
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        tolerationSeconds:
                          type: integer
                      type: object
                    maxItems: 64
                    type: array
                  affinity:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  topologySpreadConstraints:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 8
                    type: array
                    description: One that has no labelSelector spreads the pods of the same run and component.
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  agentPlacement:
                    description: For the agents alone, such as on spot or GPU nodes. Each field replaces that of all the run's pods.
                    properties:
                      nodeSelector:
                        type: object
                        description: The labels that a node must have.
                        additionalProperties:
                          type: string
                      tolerations:
                        items:
                          description: A toleration, as in a Kubernetes pod.
                          properties:
                            key:
                              type: string
                            operator:
                              enum:
                              - Equal
                              - Exists
                              type: string
                            value:
                              type: string
                            effect:
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            tolerationSeconds:
                              type: integer
                          type: object
                        maxItems: 64
                        type: array
                      affinity:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      topologySpreadConstraints:
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        maxItems: 8
                        type: array
                        description: One that has no labelSelector spreads the pods of the same run and component.
                      priorityClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      runtimeClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    type: object
                  imagePullSecrets:
                    items:
                      description: A reference to a Kubernetes object.
                      properties:
                        name:
                          description: The name of an object in the run's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    description: The Secrets with which all of the run's pods pull their images.
                  labels:
                    maxProperties: 64
                    type: object
                    description: More labels for the agents, the monitor and Redis.
                    additionalProperties:
                      type: string
                  annotations:
                    maxProperties: 64
                    type: object
                    description: Annotations for the agents, the monitor and Redis.
                    additionalProperties:
                      type: string
                  image:
                    maxLength: 512
                    pattern: ^[-._:/@a-zA-Z0-9]+$
                    type: string
                    description: The image of the agents and the monitor, built on the agent image. By default the chart's.
                  serviceAccountName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                    description: The identity of the agents and the monitor with a cloud provider. Its Kubernetes token is never mounted. By default the run has an account of its own, with no rights.
                  env:
                    items:
                      description: An environment variable, as in a Kubernetes container.
                      properties:
                        name:
                          maxLength: 253
                          pattern: ^[-._a-zA-Z][-._a-zA-Z0-9]*$
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: The Secret or ConfigMap key that a variable's value comes from.
                          properties:
                            secretKeyRef:
                              description: One key of a Secret or a ConfigMap.
                              properties:
                                name:
                                  description: The name of an object in the run's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                                key:
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                            configMapKeyRef:
                              description: One key of a Secret or a ConfigMap.
                              properties:
                                name:
                                  description: The name of an object in the run's namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                                  type: string
                                key:
                                  type: string
                              required:
                              - name
                              - key
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: give either secretKeyRef or configMapKeyRef
                            rule: has(self.secretKeyRef) != has(self.configMapKeyRef)
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give value or valueFrom, not both
                        rule: '!has(self.value) || !has(self.valueFrom)'
                      - message: names that start with SWARMRUN_ are reserved
                        rule: "!self.name.startsWith('SWARMRUN_')"
                    maxItems: 256
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    description: Environment variables for the agents and the monitor.
                  volumes:
                    items:
                      description: A volume, and the path at which agents see it.
                      properties:
                        mountPath:
                          description: An absolute path. /config, /credentials, /handlers and /tmp are taken.
                          maxLength: 1024
                          pattern: ^(/[^/:]+)+$
                          type: string
                        configMapRef:
                          description: A reference to a Kubernetes object.
                          properties:
                            name:
                              description: The name of an object in the run's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        secretRef:
                          description: A reference to a Kubernetes object.
                          properties:
                            name:
                              description: The name of an object in the run's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        volumeClaimRef:
                          description: Every agent mounts it, so its access mode must allow that.
                          properties:
                            name:
                              description: The name of an object in the run's namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                              type: string
                          required:
                          - name
                          type: object
                        emptyDir:
                          description: An empty scratch folder, separate for each pod.
                          properties:
                            medium:
                              type: string
                              enum:
                              - Memory
                            sizeLimit:
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                        readOnly:
                          default: false
                          description: Whether a claim is mounted read-only.
                          type: boolean
                      required:
                      - mountPath
                      type: object
                      x-kubernetes-validations:
                      - message: give one of configMapRef, secretRef, volumeClaimRef and emptyDir
                        rule: '[has(self.configMapRef), has(self.secretRef), has(self.volumeClaimRef), has(self.emptyDir)].exists_one(x, x)'
                    maxItems: 32
                    type: array
                    description: Volumes to mount in each agent's pod.
                  resources:
                    description: The CPU and memory of each agent.
                    properties:
                      requests:
                        type: object
                        description: By default 100m of cpu and 128Mi of memory, for a resource that has no limit.
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  monitorResources:
                    description: The CPU and memory of the monitor.
                    properties:
                      requests:
                        type: object
                        description: By default 100m of cpu and 128Mi of memory, for a resource that has no limit.
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  redisResources:
                    description: The CPU and memory of the run's own Redis.
                    properties:
                      requests:
                        type: object
                        description: By default 100m of cpu and 128Mi of memory, for a resource that has no limit.
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
                default: {}
              redis:
                description: On a cluster, a shared Redis in place of one of the run's own. Ignored when local.
                properties:
                  shared:
                    description: The name of a Redis in the chart's value sharedRedis.
                    maxLength: 63
                    pattern: ^[a-zA-Z0-9]([-_.a-zA-Z0-9]*[a-zA-Z0-9])?$
                    type: string
                required:
                - shared
                type: object
            required:
            - workers
            type: object
            x-kubernetes-validations:
            - message: 'a run with models needs a budget, such as budget: {tokens: 1000000}'
              rule: '!has(self.models) || size(self.models) == 0 || has(self.budget)'
            - message: 'give inputs, an objective, or open: true'
              rule: (has(self.inputs) && size(self.inputs) > 0) || has(self.objective) || self.open || self.workers.exists(w, has(w.schedule) || (has(w.builtin) && w.builtin == 'benchmark'))
            - message: the adaptive topology measures drift, so it needs an objective or a referee
              rule: self.topology != 'adaptive' || has(self.objective) || has(self.referee)
            - message: a prompt worker, a synthesis, a referee or an objective needs an entry in models
              rule: "(has(self.models) && size(self.models) > 0) || (!has(self.synthesis) && self.workers.all(w, has(w.builtin) ? w.builtin in ['map', 'benchmark', 'consolidate', 'predict', 'preload'] : has(w.handler)))"
            - message: each worker's model must be the name of an entry in models
              rule: self.workers.all(w, !has(w.model) || (has(self.models) && self.models.exists(m, m.name == w.model)))
            - message: each input's worker must be the name of an entry in workers
              rule: '!has(self.inputs) || self.inputs.all(i, !has(i.worker) || self.workers.exists(w, w.name == i.worker))'
            - message: synthesis.model must be the name of an entry in models
              rule: '!has(self.synthesis) || !has(self.synthesis.model) || (has(self.models) && self.models.exists(m, m.name == self.synthesis.model))'
          status:
            description: How far the run has come.
            properties:
              phase:
                description: The stage that a run has reached.
                enum:
                - Pending
                - Running
                - Suspended
                - Synthesizing
                - AwaitingApproval
                - Succeeded
                - Partial
                - Failed
                - Rejected
                type: string
                default: Pending
              reason:
                default: Starting
                description: Why the run is in this phase, in one word.
                type: string
              message:
                default: ''
                description: Why the run is in this phase, in a sentence.
                type: string
              conditions:
                description: Finished is true on every ending. A cluster run also has Ready, Reconciling and Stalled.
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      type: string
                    message:
                      default: ''
                      type: string
                    lastTransitionTime:
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                type: integer
              tasks:
                description: The tasks by state, spawned ones included and background work left out.
                properties:
                  total:
                    default: 0
                    type: integer
                  unclaimed:
                    default: 0
                    description: Not yet started, or waiting for a retry. When the run has ended, these are its unfinished tasks.
                    type: integer
                  inProgress:
                    default: 0
                    type: integer
                  complete:
                    default: 0
                    type: integer
                  failed:
                    default: 0
                    type: integer
                  reused:
                    type: integer
                    description: Of the complete tasks, those taken from an earlier output. Counted when the run ends.
                type: object
                default: {}
              stages:
                description: The workers that are part of a pipeline, each after the one that it takes its rows from.
                items:
                  description: 'One stage of a pipeline: its tasks by state, and the rows that it left out.'
                  properties:
                    worker:
                      type: string
                    from:
                      type: string
                      description: The stage before it.
                    total:
                      default: 0
                      type: integer
                    complete:
                      default: 0
                      type: integer
                    failed:
                      default: 0
                      type: integer
                    unfinished:
                      default: 0
                      description: Waiting or in progress. When the run has ended, these are its unfinished tasks.
                      type: integer
                    filtered:
                      default: 0
                      description: The rows, or entries, that its where dropped.
                      type: integer
                    empty:
                      default: 0
                      description: The rows for which its each had no entries.
                      type: integer
                    grouped:
                      type: integer
                      description: With groupBy, the rows that its groups have.
                  required:
                  - worker
                  type: object
                type: array
              progress:
                description: Present while the run is under way.
                properties:
                  heldBackBy:
                    description: 'What the run is waiting for: answers (ModelLatency, or NoAnswers once none come), a RateLimit, room in the Budget, new tasks (Input), a free place under its Ceiling, Agents that have yet to start, or the end of a Batch or an Outage.'
                    enum:
                    - ModelLatency
                    - NoAnswers
                    - RateLimit
                    - Budget
                    - Input
                    - Ceiling
                    - Agents
                    - Outage
                    - Batch
                    type: string
                  tasksPerSecond:
                    type: number
                    description: Tasks finished per second, over about the last minute. Absent while none are finishing.
                  secondsLeft:
                    type: integer
                    description: How long the known tasks take at that rate, without the synthesis.
                  depth:
                    default: 0
                    description: The tasks on the blackboard, waiting or claimed.
                    type: integer
                  oscillatingCount:
                    default: 0
                    description: The number of unfinished tasks that two or more agents have died while running.
                    type: integer
                  oscillating:
                    description: The ten of them that were abandoned most often.
                    items:
                      description: An unfinished task that several agents have died while running.
                      properties:
                        taskId:
                          type: string
                        abandons:
                          type: integer
                      required:
                      - taskId
                      - abandons
                      type: object
                    type: array
                required:
                - heldBackBy
                type: object
              agents:
                default: 0
                description: The agents at work.
                type: integer
              pools:
                description: The agents by kind, where they are specialized or the client has asked for some.
                items:
                  description: The agents that serve one worker, or all workers.
                  properties:
                    worker:
                      description: The worker that these agents are for, or empty for agents that take any task.
                      type: string
                    backlog:
                      default: 0
                      description: The worker's tasks that are not finished.
                      type: integer
                    agents:
                      default: 0
                      type: integer
                    requested:
                      default: 0
                      description: The fewest agents that the Python client has asked for.
                      type: integer
                  required:
                  - worker
                  type: object
                type: array
              swarm:
                description: Present where the run uses spawning, a referee or a queen.
                properties:
                  topology:
                    default: mesh
                    description: The topology in force.
                    type: string
                  topologyReason:
                    type: string
                    description: Why the adaptive topology last switched.
                  queen:
                    type: string
                    description: The agent that holds the queen's role.
                  spawned:
                    default: 0
                    description: Tasks that results, the queen or the client created.
                    type: integer
                  dropped:
                    default: 0
                    description: Tasks that were not spawned because of spawning.maxTasks.
                    type: integer
                  reviewed:
                    default: 0
                    description: Results that the referee or the queen scored.
                    type: integer
                  corrected:
                    default: 0
                    description: Results that a correction superseded.
                    type: integer
                  quality:
                    type: number
                    description: The mean score.
                type: object
              batches:
                description: 'Present where a model has `batch: true`.'
                properties:
                  open:
                    default: 0
                    description: How many have yet to be collected and removed.
                    type: integer
                  ids:
                    description: The providers' ids of the first ten.
                    items:
                      type: string
                    type: array
                  since:
                    type: string
                    description: When the oldest was sent.
                  calls:
                    default: 0
                    type: integer
                  finishedCalls:
                    default: 0
                    description: Of those calls, the ones that the providers report as done. Anthropic reports none before the end.
                    type: integer
                  waitingTasks:
                    default: 0
                    description: The part of tasks.unclaimed that waits for a batch, and needs no agent.
                    type: integer
                  reservedTokens:
                    default: 0
                    type: integer
                  reservedUsd:
                    default: 0
                    description: The most that the open batches can add to the usage.
                    type: number
                type: object
              cascades:
                items:
                  description: What one worker's cascade has done.
                  properties:
                    worker:
                      type: string
                    message:
                      description: What it is doing, what it has shown, or why it gave no cheap answers.
                      type: string
                    cheap:
                      default: 0
                      description: The results that the cheap tier or the classifier gave.
                      type: integer
                    strong:
                      default: 0
                      description: The results that the worker's own model gave.
                      type: integer
                    agreement:
                      type: number
                      description: With the cascade's confidence, at least this share of the results is what that model would give.
                    classes:
                      description: The agreement in the test for each value of an enum or boolean field, the lowest first.
                      items:
                        description: The test's rows to which the worker's own model gave one value.
                        properties:
                          field:
                            type: string
                          value:
                            type: string
                          tested:
                            type: integer
                          agreed:
                            description: Of those rows, the ones for which the cascade would have given that value too.
                            type: integer
                        required:
                        - field
                        - value
                        - tested
                        - agreed
                        type: object
                      type: array
                  required:
                  - worker
                  - message
                  type: object
                type: array
                description: Present where workers have a cascade.
              usage:
                description: What has been charged to the budget.
                properties:
                  tokens:
                    default: 0
                    type: integer
                  usd:
                    default: 0
                    type: number
                  calls:
                    default: 0
                    type: integer
                  estimatedTokens:
                    default: 0
                    description: The part of tokens that was charged at its worst case, because no usage was reported.
                    type: integer
                  estimatedUsd:
                    default: 0
                    description: The part of usd that was charged at its worst case.
                    type: number
                  breakdown:
                    description: The spend of each worker on each tier, the largest first.
                    items:
                      description: The spend of one worker on one model tier.
                      properties:
                        tokens:
                          default: 0
                          type: integer
                        usd:
                          default: 0
                          type: number
                        calls:
                          default: 0
                          type: integer
                        estimatedTokens:
                          default: 0
                          description: The part of tokens that was charged at its worst case, because no usage was reported.
                          type: integer
                        estimatedUsd:
                          default: 0
                          description: The part of usd that was charged at its worst case.
                          type: number
                        worker:
                          type: string
                        model:
                          type: string
                        inputTokens:
                          default: 0
                          type: integer
                        cachedTokens:
                          default: 0
                          type: integer
                        outputTokens:
                          default: 0
                          type: integer
                        reasoningTokens:
                          default: 0
                          type: integer
                      required:
                      - worker
                      - model
                      type: object
                    type: array
                type: object
                default: {}
              savings:
                description: What the run would have spent beyond its usage with plain calls, by kind. The largest is first.
                items:
                  description: What one way to spend less has saved. An amount is negative if it has cost more than it saved.
                  properties:
                    kind:
                      type: string
                    usd:
                      default: 0
                      type: number
                    tokens:
                      default: 0
                      type: integer
                    calls:
                      default: 0
                      type: integer
                    message:
                      default: ''
                      description: What it did, and how sure its answers are.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
              revision:
                description: Present after an update, and in a run with `reuse`.
                properties:
                  number:
                    type: integer
                  plan:
                    default: ''
                    description: How many tasks were kept when it began, why the others were not, and about what they would cost.
                    type: string
                  usage:
                    description: The spend of this revision and of those that it updates, pruned ones included.
                    properties:
                      tokens:
                        default: 0
                        type: integer
                      usd:
                        default: 0
                        type: number
                      calls:
                        default: 0
                        type: integer
                      estimatedTokens:
                        default: 0
                        description: The part of tokens that was charged at its worst case, because no usage was reported.
                        type: integer
                      estimatedUsd:
                        default: 0
                        description: The part of usd that was charged at its worst case.
                        type: number
                    type: object
                    default: {}
                required:
                - number
                type: object
              omissions:
                description: Whatever was skipped, dropped, cut or guessed, by kind. The most frequent is first.
                items:
                  description: A count of one kind of thing that was skipped, dropped, cut or guessed.
                  properties:
                    kind:
                      type: string
                    count:
                      type: integer
                    message:
                      description: What was counted, with one example.
                      type: string
                  required:
                  - kind
                  - count
                  - message
                  type: object
                type: array
              evaluation:
                items:
                  description: One field of one worker's results, held against the rows' labels.
                  properties:
                    worker:
                      type: string
                    field:
                      type: string
                    scored:
                      default: 0
                      description: The rows that have a label, and a result or a failure.
                      type: integer
                    right:
                      default: 0
                      type: integer
                    failed:
                      default: 0
                      description: Of the scored rows, those whose task failed. They count as wrong.
                      type: integer
                    unlabelled:
                      default: 0
                      description: The rows that are not scored, because their label is empty or cannot be read.
                      type: integer
                    accuracy:
                      type: number
                    interval:
                      items:
                        type: number
                      type: array
                      description: The lower and the upper end of the accuracy's 95% Wilson interval.
                    macroF1:
                      type: number
                      description: The mean F1 of the classes that some row has as its label.
                    classes:
                      description: The most frequent label is first. The status may lack rare ones, which evaluation.json has.
                      items:
                        description: How well one class is told from the others.
                        properties:
                          name:
                            type: string
                          rows:
                            description: The rows with this label.
                            type: integer
                          precision:
                            type: number
                            description: The share of the answers with this class that are right. Absent if there are none.
                          recall:
                            type: number
                            description: The share of the rows with this label that got it. Absent if there are none.
                          f1:
                            type: number
                          answers:
                            description: 'Its row of the confusion matrix: how often each answer was given to rows with this label.'
                            type: object
                            additionalProperties:
                              type: integer
                        required:
                        - name
                        - rows
                        - f1
                        type: object
                      type: array
                    numbers:
                      description: How far the answered numbers are from their labels.
                      properties:
                        meanAbsoluteError:
                          type: number
                        rootMeanSquareError:
                          type: number
                        meanError:
                          description: Positive if the answers are too high on average.
                          type: number
                      required:
                      - meanAbsoluteError
                      - rootMeanSquareError
                      - meanError
                      type: object
                    lists:
                      description: How well the answered lists match their labels, over the items of all rows.
                      properties:
                        precision:
                          type: number
                        recall:
                          type: number
                        f1:
                          type: number
                      required:
                      - f1
                      type: object
                    wrong:
                      description: The first wrong rows. wrong.jsonl has them all.
                      items:
                        description: A row whose answer differs from its label.
                        properties:
                          taskId:
                            type: string
                          expected:
                            type: string
                          answer:
                            type: string
                        required:
                        - taskId
                        - expected
                        - answer
                        type: object
                      type: array
                  required:
                  - worker
                  - field
                  type: object
                type: array
                description: A score for each field in a worker's `expected`, once the work has ended.
              synthesis:
                description: The synthesis, once the work has ended.
                properties:
                  text:
                    description: The start of the synthesis.
                    type: string
                  uri:
                    description: Where the whole of it is, within the output.
                    type: string
                required:
                - text
                - uri
                type: object
              audit:
                description: The audit trail in brief, once the work has ended.
                properties:
                  digest:
                    description: The SHA-256 that covers the whole output. A decision must name it, and then becomes part of it.
                    type: string
                  uri:
                    description: Where the audit trail is, within the output.
                    type: string
                  decision:
                    description: The decision that was recorded.
                    properties:
                      verdict:
                        description: Approved publishes the output. Rejected ends the run without publishing.
                        enum:
                        - Approved
                        - Rejected
                        type: string
                      digest:
                        description: The status.audit.digest that was reviewed. A decision that names any other is ignored.
                        maxLength: 71
                        pattern: ^sha256:[0-9a-f]{64}$
                        type: string
                      comment:
                        maxLength: 1000
                        type: string
                        description: The reviewer's reasons, kept in the audit trail.
                    required:
                    - verdict
                    - digest
                    type: object
                  failureReasons:
                    description: The number of failed tasks for each reason.
                    type: object
                    additionalProperties:
                      type: integer
                  firstFailures:
                    items:
                      description: One failed task, and why it failed.
                      properties:
                        taskId:
                          type: string
                        reason:
                          type: string
                        message:
                          type: string
                      required:
                      - taskId
                      - reason
                      - message
                      type: object
                    type: array
                required:
                - digest
                - uri
                type: object
              runId:
                type: string
                description: The run's unique id, which is also the id of its trace.
              startedAt:
                type: string
              finishedAt:
                type: string
              accepted:
                description: On a cluster, the spec that is in force. It differs from .spec while an edit is refused.
                properties:
                  revision:
                    description: The spec.revision whose folder the run writes to. Updates add their revisions to that folder.
                    type: integer
                  updatedIn:
                    type: integer
                    description: The generation at which an update, or a new release, last gave the run a new blackboard.
                  generation:
                    type: integer
                  digest:
                    description: A digest of the whole spec, after the chart's limits are applied.
                    type: string
                  sections:
                    description: A digest of each field of the spec, to tell what an edit has changed.
                    type: object
                    additionalProperties:
                      type: string
                  answers:
                    description: A digest of each part that must stay the same within a revision.
                    type: object
                    additionalProperties:
                      type: string
                  limit:
                    type: integer
                  image:
                    type: string
                    description: spec.pods.image, which may hold the handlers' code.
                  budget:
                    type: object
                    description: The cap in each unit that has one, within the chart's limits.
                    additionalProperties:
                      type: number
                  sharedRedis:
                    type: string
                  images:
                    description: The chart's images when the run started. It keeps them while the operator's release is the same.
                    type: object
                    additionalProperties:
                      type: string
                  release:
                    type: string
                    description: The operator's version when the run started.
                  since:
                    description: When the run was last started, continued or resumed.
                    type: string
                  queued:
                    type: boolean
                    description: True while it waits for room in its namespace, with no pod or volume.
                  heard:
                    default: false
                    description: Whether the monitor has reported since then.
                    type: boolean
                required:
                - revision
                - generation
                - digest
                - sections
                - answers
                - images
                - since
                type: object
            type: object
            default: {}
        x-kubernetes-validations:
        - rule: has(self.spec.onChange) || self.spec.revision >= oldSelf.spec.revision
          message: spec.revision cannot go down, unless spec.onChange is Update
        - rule: "self.spec == oldSelf.spec || has(self.spec.onChange) || self.spec.revision > oldSelf.spec.revision || !has(oldSelf.status) || (oldSelf.status.phase in ['Pending', 'Suspended', 'Failed'] && oldSelf.status.tasks.complete == 0) || ((has(self.spec.inputs) ? self.spec.inputs.map(each, each.?uri) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?uri) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?ref) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?ref) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?configMapRef) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?configMapRef) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?volumeClaimRef) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?volumeClaimRef) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?upload) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?upload) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?reference) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?reference) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?format) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?format) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?attach) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?attach) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?attachFields) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?attachFields) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?chunk) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?chunk) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?sheet) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?sheet) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?rowsAt) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?rowsAt) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?headerRow) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?headerRow) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?columns) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?columns) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?delimiter) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?delimiter) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?encoding) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?encoding) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?idField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?idField) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?worker) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?worker) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?workers) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?workers) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?areaField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?areaField) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?priorityField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?priorityField) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?workerField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?workerField) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?modelField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?modelField) : []) && (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?ttlMsField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?ttlMsField) : []) && (has(self.spec.inputs)
            ? self.spec.inputs.map(each, each.?maxTokensPerExecutionField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?maxTokensPerExecutionField) : []) && [self.spec.?sample] == [oldSelf.spec.?sample] && (has(self.spec.models) ? self.spec.models.map(each, each.?name) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?name) : []) && (has(self.spec.models) ? self.spec.models.map(each, each.?provider) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?provider) : []) && (has(self.spec.models) ? self.spec.models.map(each, each.?model) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?model) : []) && (has(self.spec.models) ? self.spec.models.map(each, each.?fallback) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?fallback) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?name) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?name) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?builtin) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?builtin) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?from) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?from) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?where) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?where) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?each) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?each) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?groupBy) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?groupBy) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?maxGroupBytes) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?maxGroupBytes) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?resolve) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?resolve) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?model) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?model) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?instructions) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?instructions) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?prompt) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?prompt) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?messagesField) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?messagesField) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?embed) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?embed) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?samples) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?samples) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?keep) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?keep) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?fetch) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?fetch) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?tools) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?tools) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, !has(each.builtin), each.?handler) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, !has(each.builtin), each.?handler) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?reads) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?reads) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?after) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each,
            each.?after) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?schedule) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?schedule) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?remember) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?remember) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?configMapRef) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?configMapRef) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?rowsPerCall) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?rowsPerCall) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?escalateTo) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?escalateTo) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?spawn) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?spawn) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?swarm) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?swarm) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?cascade) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?cascade) : []) && (has(self.spec.workers) ? self.spec.workers.map(each, each.?consensus) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?consensus) : []) && (has(self.spec.tools) ? self.spec.tools.map(each, each.?name) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?name) : []) && (has(self.spec.tools) ? self.spec.tools.map(each, each.?function) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?function) : []) && (has(self.spec.tools) ? self.spec.tools.map(each, each.?configMapRef) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?configMapRef) : []) && (has(self.spec.tools) ? self.spec.tools.map(each, each.?mcp) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?mcp) : []) && (has(self.spec.tools) ? self.spec.tools.map(each, each.?allow) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?allow) : []) && [self.spec.?objective] == [oldSelf.spec.?objective] && [self.spec.?pageCache.?maxBytes] == [oldSelf.spec.?pageCache.?maxBytes] && [self.spec.?output.?uri] == [oldSelf.spec.?output.?uri] && [self.spec.?redis.?shared] == [oldSelf.spec.?redis.?shared])"
          messageExpression: "'%s cannot change once a run is under way. Undo that, set spec.onChange: Update to pay only for what changed, or raise spec.revision to start afresh and keep the earlier output.'.format([[(has(self.spec.inputs) ? self.spec.inputs.map(each, each.?uri) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?uri) : []) ? '' : 'spec.inputs.uri', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?ref) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?ref) : []) ? '' : 'spec.inputs.ref', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?configMapRef) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?configMapRef) : []) ? '' : 'spec.inputs.configMapRef', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?volumeClaimRef) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?volumeClaimRef) : []) ? '' : 'spec.inputs.volumeClaimRef', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?upload) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?upload) : []) ? '' : 'spec.inputs.upload', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?reference) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?reference) : []) ? '' : 'spec.inputs.reference', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?format) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?format) : []) ? '' : 'spec.inputs.format', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?attach) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?attach) : []) ? '' : 'spec.inputs.attach', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?attachFields) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?attachFields) : []) ? '' : 'spec.inputs.attachFields', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?chunk) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?chunk) : []) ? '' : 'spec.inputs.chunk', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?sheet) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?sheet) : []) ? '' : 'spec.inputs.sheet', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?rowsAt) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?rowsAt) : []) ? '' : 'spec.inputs.rowsAt', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?headerRow) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?headerRow) : []) ? '' : 'spec.inputs.headerRow', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?columns) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?columns) : []) ? '' : 'spec.inputs.columns', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?delimiter) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?delimiter) : []) ? '' : 'spec.inputs.delimiter', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?encoding) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?encoding) : []) ? '' : 'spec.inputs.encoding', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?idField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?idField) : []) ? '' : 'spec.inputs.idField', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?worker) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?worker) : []) ? '' : 'spec.inputs.worker', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?workers) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?workers) : []) ? '' : 'spec.inputs.workers', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?areaField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?areaField) : []) ? '' : 'spec.inputs.areaField', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?priorityField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?priorityField)
            : []) ? '' : 'spec.inputs.priorityField', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?workerField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?workerField) : []) ? '' : 'spec.inputs.workerField', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?modelField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?modelField) : []) ? '' : 'spec.inputs.modelField', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?ttlMsField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?ttlMsField) : []) ? '' : 'spec.inputs.ttlMsField', (has(self.spec.inputs) ? self.spec.inputs.map(each, each.?maxTokensPerExecutionField) : []) == (has(oldSelf.spec.inputs) ? oldSelf.spec.inputs.map(each, each.?maxTokensPerExecutionField) : []) ? '' : 'spec.inputs.maxTokensPerExecutionField', [self.spec.?sample] == [oldSelf.spec.?sample] ? '' : 'spec.sample', (has(self.spec.models) ? self.spec.models.map(each, each.?name) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?name) : []) ? '' : 'spec.models.name', (has(self.spec.models) ? self.spec.models.map(each, each.?provider) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?provider) : []) ? '' : 'spec.models.provider', (has(self.spec.models) ? self.spec.models.map(each, each.?model) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?model) : []) ? '' : 'spec.models.model', (has(self.spec.models) ? self.spec.models.map(each, each.?fallback) : []) == (has(oldSelf.spec.models) ? oldSelf.spec.models.map(each, each.?fallback) : []) ? '' : 'spec.models.fallback', (has(self.spec.workers) ? self.spec.workers.map(each, each.?name) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?name) : []) ? '' : 'spec.workers.name', (has(self.spec.workers) ? self.spec.workers.map(each, each.?builtin) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?builtin) : []) ? '' : 'spec.workers.builtin', (has(self.spec.workers) ? self.spec.workers.map(each, each.?from) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?from) : []) ? '' : 'spec.workers.from', (has(self.spec.workers) ? self.spec.workers.map(each, each.?where) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?where) : []) ? '' : 'spec.workers.where', (has(self.spec.workers) ? self.spec.workers.map(each, each.?each) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?each) : []) ? '' : 'spec.workers.each', (has(self.spec.workers) ? self.spec.workers.map(each, each.?groupBy) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?groupBy) : []) ? '' : 'spec.workers.groupBy', (has(self.spec.workers) ? self.spec.workers.map(each, each.?maxGroupBytes) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?maxGroupBytes) : []) ? '' : 'spec.workers.maxGroupBytes', (has(self.spec.workers) ? self.spec.workers.map(each, each.?resolve) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?resolve) : []) ? '' : 'spec.workers.resolve', (has(self.spec.workers) ? self.spec.workers.map(each, each.?model) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?model) : []) ? '' : 'spec.workers.model', (has(self.spec.workers) ? self.spec.workers.map(each, each.?instructions) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?instructions) : []) ? '' : 'spec.workers.instructions', (has(self.spec.workers) ? self.spec.workers.map(each, each.?prompt) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?prompt) : []) ? '' : 'spec.workers.prompt', (has(self.spec.workers) ? self.spec.workers.map(each, each.?messagesField) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?messagesField) : []) ? '' : 'spec.workers.messagesField', (has(self.spec.workers) ? self.spec.workers.map(each, each.?embed) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each,
            each.?embed) : []) ? '' : 'spec.workers.embed', (has(self.spec.workers) ? self.spec.workers.map(each, each.?samples) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?samples) : []) ? '' : 'spec.workers.samples', (has(self.spec.workers) ? self.spec.workers.map(each, each.?keep) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?keep) : []) ? '' : 'spec.workers.keep', (has(self.spec.workers) ? self.spec.workers.map(each, each.?fetch) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?fetch) : []) ? '' : 'spec.workers.fetch', (has(self.spec.workers) ? self.spec.workers.map(each, each.?tools) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?tools) : []) ? '' : 'spec.workers.tools', (has(self.spec.workers) ? self.spec.workers.map(each, !has(each.builtin), each.?handler) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, !has(each.builtin), each.?handler) : []) ? '' : 'spec.workers.handler', (has(self.spec.workers) ? self.spec.workers.map(each, each.?reads) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?reads) : []) ? '' : 'spec.workers.reads', (has(self.spec.workers) ? self.spec.workers.map(each, each.?after) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?after) : []) ? '' : 'spec.workers.after', (has(self.spec.workers) ? self.spec.workers.map(each, each.?schedule) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?schedule) : []) ? '' : 'spec.workers.schedule', (has(self.spec.workers) ? self.spec.workers.map(each, each.?remember) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?remember) : []) ? '' : 'spec.workers.remember', (has(self.spec.workers) ? self.spec.workers.map(each, each.?configMapRef) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?configMapRef) : []) ? '' : 'spec.workers.configMapRef', (has(self.spec.workers) ? self.spec.workers.map(each, each.?rowsPerCall) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?rowsPerCall) : []) ? '' : 'spec.workers.rowsPerCall', (has(self.spec.workers) ? self.spec.workers.map(each, each.?escalateTo) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?escalateTo) : []) ? '' : 'spec.workers.escalateTo', (has(self.spec.workers) ? self.spec.workers.map(each, each.?spawn) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?spawn) : []) ? '' : 'spec.workers.spawn', (has(self.spec.workers) ? self.spec.workers.map(each, each.?swarm) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?swarm) : []) ? '' : 'spec.workers.swarm', (has(self.spec.workers) ? self.spec.workers.map(each, each.?cascade) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?cascade) : []) ? '' : 'spec.workers.cascade', (has(self.spec.workers) ? self.spec.workers.map(each, each.?consensus) : []) == (has(oldSelf.spec.workers) ? oldSelf.spec.workers.map(each, each.?consensus) : []) ? '' : 'spec.workers.consensus', (has(self.spec.tools) ? self.spec.tools.map(each, each.?name) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?name) : []) ? '' : 'spec.tools.name', (has(self.spec.tools) ? self.spec.tools.map(each, each.?function) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?function) : []) ? '' : 'spec.tools.function', (has(self.spec.tools) ? self.spec.tools.map(each, each.?configMapRef) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?configMapRef) : []) ? '' : 'spec.tools.configMapRef', (has(self.spec.tools) ? self.spec.tools.map(each, each.?mcp) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?mcp) : []) ? '' : 'spec.tools.mcp', (has(self.spec.tools) ? self.spec.tools.map(each, each.?allow) : []) == (has(oldSelf.spec.tools) ? oldSelf.spec.tools.map(each, each.?allow) : []) ? '' : 'spec.tools.allow', [self.spec.?objective] == [oldSelf.spec.?objective] ? '' : 'spec.objective',
            [self.spec.?pageCache.?maxBytes] == [oldSelf.spec.?pageCache.?maxBytes] ? '' : 'spec.pageCache.maxBytes', [self.spec.?output.?uri] == [oldSelf.spec.?output.?uri] ? '' : 'spec.output.uri', [self.spec.?redis.?shared] == [oldSelf.spec.?redis.?shared] ? '' : 'spec.redis.shared'].filter(name, name != '')[0]])"
