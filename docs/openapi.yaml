openapi: 3.0.3
info:
  title: weir jobs
  version: "1"
  description: >-
    The JSON API of `weir jobs STORE serve`. Within /v1, fields and routes are only added, so ignore fields that you do
    not know. api.md, beside this file, explains it.
servers:
  - url: http://127.0.0.1:8080
security:
  - token: []
paths:
  /v1/queues/{queue}/jobs:
    parameters:
      - $ref: "#/components/parameters/queue"
    post:
      operationId: pushJob
      summary: Stores a job
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Push" }
      responses:
        "201":
          description: The job is stored.
          headers:
            Location:
              description: The job's URL, relative to this one.
              schema: { type: string }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "200":
          description: The queue has a job with this `unique` already, and this is that job.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "404": { $ref: "#/components/responses/Absent" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "429": { $ref: "#/components/responses/Full" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/queues/{queue}/jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/jobToken"
      - $ref: "#/components/parameters/wait"
    get:
      operationId: getJob
      summary: Gives a job
      responses:
        "200":
          description: The job, ended or not.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "404": { $ref: "#/components/responses/Absent" }
        "410": { $ref: "#/components/responses/Lost" }
        "503": { $ref: "#/components/responses/Unavailable" }
    delete:
      operationId: cancelJob
      summary: Cancels a job
      responses:
        "200":
          description: The job has ended. It is cancelled, unless it finished before its worker heard of that.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "202":
          description: The job is running, and its worker is told to stop it.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "404": { $ref: "#/components/responses/Absent" }
        "409": { $ref: "#/components/responses/Ended" }
        "410": { $ref: "#/components/responses/Lost" }
        "503": { $ref: "#/components/responses/Unavailable" }
  /v1/queues/{queue}/jobs/{id}/events/{name}:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/id"
      - { name: name, in: path, required: true, schema: { type: string, maxLength: 200 } }
    post:
      operationId: sendEvent
      summary: Stores an event for the job's `receive`
      parameters:
        - $ref: "#/components/parameters/jobToken"
        - $ref: "#/components/parameters/idempotencyKey"
        - name: unique
          in: query
          description: A job takes one event with this text.
          schema: { type: string, minLength: 1 }
      requestBody:
        description: The event's value. Without a body it is true.
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Value" }
      responses:
        "200":
          description: The event is stored, now or by an earlier request.
          content:
            application/json:
              schema:
                type: object
                required: [sent]
                properties:
                  sent: { type: boolean, description: False if this is a repeat. }
        "400": { $ref: "#/components/responses/Invalid" }
        "401": { $ref: "#/components/responses/Unauthorized" }
        "404": { $ref: "#/components/responses/Absent" }
        "409": { $ref: "#/components/responses/Ended" }
        "410": { $ref: "#/components/responses/Lost" }
        "413": { $ref: "#/components/responses/TooLarge" }
        "503": { $ref: "#/components/responses/Unavailable" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: "WEIR_TOKEN, or the token that the server printed." }
  parameters:
    queue: { name: queue, in: path, required: true, schema: { type: string, maxLength: 200 } }
    id: { name: id, in: path, required: true, schema: { type: integer, format: int64 } }
    wait:
      name: wait
      in: query
      description: Answers when the job has ended, or after this duration at the latest. It may be up to 1h.
      schema: { type: string, example: 30s }
    jobToken:
      name: job_token
      in: query
      description: The job's `token`. With it, an id that the store has lost and given out again names no other job.
      schema: { type: string }
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: The `unique` of a request that has none, so that a repeat stores nothing.
      schema: { type: string, minLength: 1 }
  responses:
    Invalid:
      description: Bad JSON, or a bad field or parameter.
      content: &error
        application/json:
          schema: { $ref: "#/components/schemas/Error" }
    Unauthorized: { description: The bearer token is missing or wrong., content: *error }
    Absent: { description: "There is no such queue or job, or the job is no longer kept.", content: *error }
    Ended: { description: The job has ended., content: *error }
    Lost: { description: The store has lost the job., content: *error }
    TooLarge: { description: The body is larger than 1 MiB., content: *error }
    Full:
      description: The queue is at its capacity, or the store is full. Nothing is stored.
      headers: &retry
        Retry-After:
          schema: { type: integer }
      content: *error
    Unavailable:
      description: The store does not answer, or the server is stopping or busy. A change may have been made.
      headers: *retry
      content: *error
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: { type: string, description: "The cause, for people." }
    Value: { description: Any JSON value. Integers have 64 bits., nullable: true }
    Values:
      type: array
      items: { $ref: "#/components/schemas/Value" }
    Duration:
      description: Seconds, or a text such as 1h30m.
      oneOf: [{ type: number, minimum: 0 }, { type: string }]
    State: { type: string, enum: [waiting, running, done, failed, cancelled] }
    Time: { type: string, format: date-time }
    Retry:
      oneOf:
        - { type: integer, minimum: 0 }
        - type: object
          required: [retries]
          additionalProperties: false
          properties:
            retries: { type: integer, minimum: 0 }
            delay: { $ref: "#/components/schemas/Duration" }
            factor: { type: number, minimum: 1 }
            max_delay: { $ref: "#/components/schemas/Duration" }
            jitter: { type: number, minimum: 0, maximum: 1 }
    Steps:
      description: The name of a handler, or a chain in which each step gets the results of the one before.
      oneOf:
        - { type: string, minLength: 1 }
        - type: array
          minItems: 1
          items:
            oneOf: [{ type: string, minLength: 1 }, { $ref: "#/components/schemas/Step" }]
    Step:
      type: object
      required: [job]
      additionalProperties: false
      properties:
        job: { $ref: "#/components/schemas/Steps" }
        name: { type: string }
        retry: { $ref: "#/components/schemas/Retry" }
        timeout: { $ref: "#/components/schemas/Duration" }
    Link:
      type: object
      required: [id]
      properties:
        queue: { type: string }
        id: { type: integer, format: int64 }
    Push:
      type: object
      required: [job]
      additionalProperties: false
      properties:
        job: { $ref: "#/components/schemas/Steps" }
        arguments:
          type: array
          maxItems: 1000
          items: { $ref: "#/components/schemas/Value" }
        name: { type: string }
        key: { type: string }
        unique: { type: string, minLength: 1 }
        replace: { type: boolean }
        priority: { type: integer, format: int32 }
        delay: { $ref: "#/components/schemas/Duration" }
        timeout: { $ref: "#/components/schemas/Duration" }
        retry: { $ref: "#/components/schemas/Retry" }
        cost:
          description: An amount, or amounts by the name of the quota.
          oneOf: [{ type: number, minimum: 0 }, { type: object, additionalProperties: { type: number, minimum: 0 } }]
        needs:
          description: Jobs that must succeed first. An id alone is of the same queue.
          type: array
          maxItems: 10000
          items:
            oneOf: [{ type: integer, format: int64 }, { $ref: "#/components/schemas/Link" }]
    Job:
      description: >-
        A job that has been pushed or cancelled and cannot be read back, as in a queue that keeps no ended job, may have
        only the required fields.
      type: object
      required: [id, queue, token]
      properties:
        id: { type: integer, format: int64 }
        queue: { type: string }
        token: { type: string, description: No other job of any store has it. }
        name: { type: string }
        state: { $ref: "#/components/schemas/State" }
        key: { type: string }
        unique: { type: string }
        steps: { type: array, items: { type: string } }
        step: { type: integer, description: "The next one, from 1." }
        arguments: { $ref: "#/components/schemas/Values" }
        attempts: { type: integer }
        pushed: { $ref: "#/components/schemas/Time" }
        due: { $ref: "#/components/schemas/Time" }
        ended: { $ref: "#/components/schemas/Time" }
        results: { $ref: "#/components/schemas/Values" }
        error: { type: string, description: Of the latest attempt that failed. }
        kind: { $ref: "#/components/schemas/Value" }
        traceback: { type: string }
        suspended: { type: boolean }
        waits_for: { type: string }
        progress: { $ref: "#/components/schemas/Value" }
        parent: { $ref: "#/components/schemas/Link" }
        children:
          type: object
          properties:
            count: { type: integer }
            unfinished: { type: integer }
            jobs:
              description: The first that are not done.
              type: array
              items:
                type: object
                properties:
                  queue: { type: string }
                  id: { type: integer, format: int64 }
                  state: { $ref: "#/components/schemas/State" }
        history:
          description: The latest 200 steps of a workflow, masked and abridged.
          type: array
          items:
            type: object
            properties:
              step: { type: string }
              state: { type: string }
              due: { $ref: "#/components/schemas/Time" }
              children: { type: integer }
              results: { $ref: "#/components/schemas/Value" }
              error: { type: string }
        errors:
          description: Those of the last ten attempts that were retried.
          type: array
          items:
            type: object
            properties:
              attempt: { type: integer }
              at: { $ref: "#/components/schemas/Time" }
              error: { type: string }
        omitted:
          description: For each field that is left out because JSON cannot hold its value, the cause.
          type: object
          additionalProperties: { type: string }
