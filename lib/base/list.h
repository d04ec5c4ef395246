/* A circular, doubly linked list whose nodes live inside their items. A head must not move. */
#pragma once

#include "macros.h"

struct list {
    struct list *next, *previous;
};

/* The body may remove `node`, and no other. */
#define list_for_each(node, head)                                                                  \
    for (struct list *node = (head)->next, *node##_next = (node)->next; (node) != (head);          \
         (node) = node##_next, node##_next = (node)->next)

static inline void list_init(struct list *head)
{
    head->next = head->previous = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
}

static inline void list_prepend(struct list *head, struct list *node)
{
    list_append(head->next, node);
}

/* Leaves the node linked to itself, so list_is_empty tells whether a node is in a list. */
static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* Null if the list is empty. */
static inline struct list *list_pop(struct list *head)
{
    struct list *node = head->next;
    if (node == head)
        return nullptr;
    head->next = node->next;
    node->next->previous = head;
    list_init(node);
    return node;
}

/* Moves all of `from` to the end of `head`. */
static inline void list_splice(struct list *head, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->previous = head->previous;
    from->previous->next = head;
    head->previous->next = from->next;
    head->previous = from->previous;
    list_init(from);
}
