// Runs Perfetto's WebAssembly engine, which expects a web worker, as a filter: its RPC requests on
// stdin, its replies on stdout. The argument is the folder of trace_processor.wasm.
'use strict';
const fs = require('fs');
const path = require('path');
const vm = require('vm');

const read = name => fs.readFileSync(path.join(process.argv[2], name));

global.self = global;
global.location = {href: ''};
global.importScripts = () => {};
global.XMLHttpRequest = class {
    open(method, name) {
        this.response = new Uint8Array(read(name)).buffer;
    }

    send() {}
};
console.log = console.error;
vm.runInThisContext(read('engine_bundle.js').toString());

const replies = [];
const port = {postMessage: reply => replies.push(reply)};
process.once('beforeExit', () => { // the engine has nothing left to do, so it is ready
    global.onmessage({data: port});
    port.onmessage({data: new Uint8Array(fs.readFileSync(0))});
    process.stdout.write(Buffer.concat(replies));
});
