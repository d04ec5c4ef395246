// An HTTP service that reads each request and answers 204: node webhook.js PORT
'use strict';

require('node:http')
    .createServer((request, response) => request.resume().on('end', () => {
        response.writeHead(204).end();
    }))
    .listen(Number(process.argv[2]), '127.0.0.1', () => console.log('listening'));
