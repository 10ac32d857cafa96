create table products as select 'anvil' as name;
select count(*) || ' product' from products;
